#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/indexing.h"

namespace opgrad {
namespace {

// For each element of a matrix of X, the diagonal that it lies on.
Var Diagonals(const OpContext& op, const Var& x) {
  OPGRAD_REQUIRE(x.rank() >= 2, op.Describe("X"), "; it needs at least two axes.");
  return PlacesAlong(x, -1) - PlacesAlong(x, -2);
}

void Triangle(OpBuilder& record) {
  record.Input("X")
      .Output("Out")
      .Attr("k", 0, "The diagonal: 0 is the main one, and positive ones lie above it.")
      .Accepts(kAnyDType)
      .Sample({{"X", Draw({2, 3, 5})}}, {{"k", 1}})
      .Sample({{"X", Draw({5, 3})}}, {{"k", -2}})
      .Invalid({{"X", Draw({3})}}, {}, "two axes");
}

}  // namespace

OPGRAD_REGISTER_OP(tril)
    .Doc("The matrices in X's last two axes, with zeros above diagonal `k`.")
    .With(Triangle)
    .Body([](const OpContext& op, Var x) { return Where(Diagonals(op, x) <= op.Int("k"), x, 0); })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {{1.0, 0.0}, {3.0, 4.0}}}});

OPGRAD_REGISTER_OP(triu)
    .Doc("The matrices in X's last two axes, with zeros below diagonal `k`.")
    .With(Triangle)
    .Body([](const OpContext& op, Var x) { return Where(Diagonals(op, x) >= op.Int("k"), x, 0); })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {{1.0, 2.0}, {0.0, 4.0}}}});

}  // namespace opgrad
