#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/linalg/linalg.h"

namespace opgrad {
namespace {

// X and Y have `rank` axes each, of which the last two can be multiplied.
void CheckFactors(const OpInfo& op, int rank) {
  const Shape &x = op.shape("X"), &y = op.shape("Y");
  OPGRAD_REQUIRE(x.rank() == rank && y.rank() == rank, op.Describe("X"), " and ", op.Describe("Y"),
                 "; both must have ", rank, " axes. Did you mean matmul?");
  OPGRAD_REQUIRE(Compatible(x[-1], y[-2]), op.Describe("X"), " and ", op.Describe("Y"),
                 "; X's last size must equal Y's ", rank == 2 ? "first." : "second.",
                 x[-1] == y[-1] ? " Did you mean to transpose Y?" : "");
}

Var Scaled(const Var& x, double factor) { return factor == 1 ? x : x * factor; }

}  // namespace

OPGRAD_REGISTER_OP(bmm)
    .Doc("A batch of matrix products: [B, M, K] by [B, K, N] gives [B, M, N]. Nothing broadcasts.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Accepts(kNumbers)
    .Shape([](const OpInfo& op) {
      CheckFactors(op, 3);
      const Shape &x = op.shape("X"), &y = op.shape("Y");
      OPGRAD_REQUIRE(Compatible(x[0], y[0]), op.Describe("X"), " and ", op.Describe("Y"),
                     "; their batch sizes must be equal. To broadcast, use matmul.");
      return Shape{x[0] == kUnknown ? y[0] : x[0], x[1], y[2]};
    })
    .Body([](Var x, Var y) { return Gemm(x, y); })
    .Example({{"X", {{{1.0, 2.0}}, {{3.0, 4.0}}}}, {"Y", {{{1.0}, {1.0}}, {{10.0}, {1.0}}}}},
             {{"Out", {{{3.0}}, {{34.0}}}}})
    .Sample({{"X", Draw({3, 4, 5})}, {"Y", Draw({3, 5, 2})}})
    .Invalid({{"X", Draw({1, 2, 3})}, {"Y", Draw({2, 3, 2})}}, {}, "batch sizes")
    .Invalid({{"X", Draw({2, 2, 3})}, {"Y", Draw({2, 2, 3})}}, {}, "transpose Y")
    .Invalid({{"X", Draw({2, 3})}, {"Y", Draw({3, 2})}}, {}, "3 axes");

OPGRAD_REGISTER_OP(addmm)
    .Doc(
        "beta * Input + alpha * X Y, for X [M, K] and Y [K, N]. Input broadcasts to [M, N]. If "
        "beta is 0, Input's values are not read, so they may be NaN.")
    .Input("Input")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Attr("beta", 1.0, "The factor of Input. It must fit the dtype.")
    .Attr("alpha", 1.0, "The factor of the product. It must fit the dtype.")
    .Accepts(kNumbers)
    .Body([](const OpContext& op, Var input, Var x, Var y) {
      CheckFactors(op, 2);
      const Var product = Scaled(Gemm(x, y), op.Float("alpha"));
      OPGRAD_REQUIRE(BroadcastsTo(input.shape(), product.shape()), op.Describe("Input"),
                     ", which does not broadcast to the product's ", product.shape(), ".");
      return op.Float("beta") == 0 ? product : Scaled(input, op.Float("beta")) + product;
    })
    .Example({{"Input", {100.0}}, {"X", {{1.0, 2.0}}}, {"Y", {{3.0}, {4.0}}}}, {{"Out", {{122.0}}}},
             {{"alpha", 2.0}})
    .Sample({{"Input", Draw({3, 1})}, {"X", Draw({3, 4})}, {"Y", Draw({4, 5})}},
            {{"beta", 2.0}, {"alpha", 3.0}})
    .Sample({{"Input", Draw({5})}, {"X", Draw({3, 4})}, {"Y", Draw({4, 5})}}, {{"beta", 0.0}})
    .Invalid({{"Input", Draw({2, 2})}, {"X", Draw({1, 3})}, {"Y", Draw({3, 2})}}, {},
             "does not broadcast");

}  // namespace opgrad
