#include "opgrad/operators/reduce/reduction.h"

#include <algorithm>

#include "opgrad/operators/axes.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

std::vector<int64_t> ReducedAxes(const OpInfo& op) { return AxesOf(op, op.shape("X").rank()); }

}  // namespace

void Reduction(OpBuilder& record) {
  record.Input("X")
      .Output("Out")
      .OptionalAttr("axis", ListOf(AttrType::kInt), "The axes to reduce. By default, all.")
      .Attr("keepdims", false, "Whether reduced axes stay, with size 1.");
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

Size ReducedCount(const OpContext& op) {
  Size count = 1;
  for (int64_t axis : ReducedAxes(op)) count = count * op.Input("X").size(axis);
  return count;
}

Var KeepAxes(const OpContext& op, const Var& reduced) {
  if (op.Bool("keepdims") || reduced.rank() == 0) return reduced;
  return Unsqueeze(reduced, ReducedAxes(op));
}

}  // namespace opgrad
