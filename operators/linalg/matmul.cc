#include <utility>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Var Multiply(const Var& x, const Var& y) {
  if (y.rank() == 1) return Squeeze(Multiply(x, Unsqueeze(y, -1)), -1);
  if (x.rank() == 1) return Squeeze(Gemm(Unsqueeze(x, 0), y), -2);
  if (x.rank() == 2 || y.rank() > 2) return Gemm(x, y);
  // One tall product is faster than a stack, and needs no stack of gradients for y.
  Sizes shape = x.sizes();
  Size rows = 1;
  for (int axis = 0; axis + 1 < x.rank(); ++axis) rows = rows * shape[axis];
  const Size inner = std::exchange(shape.back(), y.size(-1));
  return Reshape(Gemm(Reshape(x, {rows, inner}), y), shape);
}

}  // namespace

OPGRAD_REGISTER_OP(matmul)
    .Doc(
        "NumPy's matrix product: [..., M, K] by [..., K, N] gives [..., M, N], and the leading "
        "axes broadcast. A vector counts as a row on the left and as a column on the right.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Accepts(kNumbers)
    .Body([](const OpContext& op, Var x, Var y) {
      OPGRAD_REQUIRE(x.rank() > 0 && y.rank() > 0, op.Describe("X"), " and ", op.Describe("Y"),
                     "; neither may be a scalar. Did you mean multiply?");
      const int64_t inner = x.shape()[-1];
      OPGRAD_REQUIRE(Compatible(inner, y.shape()[y.rank() == 1 ? 0 : -2]), op.Describe("X"),
                     " and ", op.Describe("Y"), "; X's last size must equal Y's ",
                     y.rank() == 1 ? "size." : "second to last.",
                     inner == y.shape()[-1] ? " Did you mean to transpose Y?" : "");
      return Multiply(x, y);
    })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}, {"Y", {10.0, 1.0}}}, {{"Out", {12.0, 34.0}}})
    .Sample({{"X", Draw({2, 3, 4})}, {"Y", Draw({4, 5})}})
    .Sample({{"X", Draw({2, 1, 3, 4})}, {"Y", Draw({3, 4, 2})}})
    .Sample({{"X", Draw({4})}, {"Y", Draw({2, 4, 5})}})
    .Sample({{"X", Draw({4})}, {"Y", Draw({4})}})
    .Invalid({{"X", Draw({2, 3})}, {"Y", Draw({4, 3})}}, {}, "transpose Y");

}  // namespace opgrad
