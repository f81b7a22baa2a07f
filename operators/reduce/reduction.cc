#include "opgrad/operators/reduce/reduction.h"

#include <algorithm>

#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

void Reduction(OpBuilder& record) {
  record.Input("X")
      .Output("Out")
      .OptionalAttr("axis", ListOf(AttrType::kInt), "The axes to reduce. By default, all.")
      .Attr("keepdims", false, "Whether reduced axes stay, with size 1.");
}

void ReductionSamples(OpBuilder& record) {
  record.Sample({{"X", Draw({3, 4, 5})}}, {{"axis", {-1, 0}}, {"keepdims", true}})
      .Sample({{"X", Draw({2, 11, 19})}}, {{"axis", 1}})
      .Sample({{"X", Draw({2, 37})}})
      .Sample({{"X", Draw({})}})
      .Invalid({{"X", Draw({3})}}, {{"axis", 1}}, "out of range");
}

std::vector<int64_t> ReducedAxes(const OpInfo& op) { return AxesOf(op, op.shape("X").rank()); }

void RequireElements(const OpInfo& op) {
  for (int64_t axis : ReducedAxes(op)) {
    OPGRAD_REQUIRE(op.shape("X")[axis] != 0, op.Describe("X"), "; axis ", axis,
                   " has no elements to choose from.");
  }
}

Shape KeptShape(const OpInfo& op) {
  Shape shape = op.shape("X");
  for (int64_t axis : ReducedAxes(op)) shape[axis] = 1;
  return shape;
}

Shape ReducedShape(const OpInfo& op) {
  if (op.Bool("keepdims")) return KeptShape(op);
  const std::vector<int64_t> axes = ReducedAxes(op);
  Shape shape;
  for (int axis = 0; axis < op.shape("X").rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape.push_back(op.shape("X")[axis]);
  }
  return shape;
}

Var ReducedCount(const OpContext& op) {
  Size count = 1;
  for (int64_t axis : ReducedAxes(op)) count = count * op.Input("X").size(axis);
  return Operand(count).In(op.program(), op.dtype());
}

Var KeepAxes(const OpContext& op, const Var& reduced) {
  if (op.Bool("keepdims") || reduced.rank() == 0) return reduced;
  return Unsqueeze(reduced, ReducedAxes(op));
}

}  // namespace opgrad
