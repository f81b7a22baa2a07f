#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(squeeze)
    .Doc("X without axes of size 1.")
    .Input("X")
    .Output("Out")
    .OptionalAttr("axis", ListOf(AttrType::kInt), "The axes to drop. By default, all of size 1.")
    .Shape([](const OpInfo& op) {
      const Shape& x = op.shape("X");
      OPGRAD_REQUIRE(op.Given("axis") || x.known(), op.Describe("X"),
                     ", so the result's rank would depend on the feed. Give `axis`.");
      const std::vector<int64_t> axes = AxesOf(op, x.rank());
      Shape shape;
      for (int axis = 0; axis < x.rank(); ++axis) {
        const bool dropped = op.Given("axis") ? std::ranges::count(axes, axis) > 0 : x[axis] == 1;
        OPGRAD_REQUIRE(!dropped || Compatible(x[axis], 1), op.Describe("X"), "; axis ", axis,
                       " must have size 1.");
        if (!dropped) shape.push_back(x[axis]);
      }
      return shape;
    })
    .View()
    .Gradient([](Var dy, Var, Var x) { return Reshape(dy, x.sizes()); })
    .Example({{"X", {{1.0}, {2.0}}}}, {{"Out", {1.0, 2.0}}}, {{"axis", 1}})
    .Invalid({{"X", Draw({2, 1})}}, {{"axis", 0}}, "must have size 1");

OPGRAD_REGISTER_OP(unsqueeze)
    .Doc("X with new axes of size 1.")
    .Input("X")
    .Output("Out")
    .RequiredAttr("axis", ListOf(AttrType::kInt), "Where they stand in the result.")
    .Shape([](const OpInfo& op) {
      const int rank = op.shape("X").rank() + static_cast<int>(op.Ints("axis").size());
      const std::vector<int64_t> axes = AxesOf(op, rank);
      Shape shape;
      for (int axis = 0, next = 0; axis < rank; ++axis) {
        shape.push_back(std::ranges::count(axes, axis) > 0 ? 1 : op.shape("X")[next++]);
      }
      return shape;
    })
    .View()
    .Gradient([](const GradContext& op, Var dy) { return Squeeze(dy, op.Ints("axis")); })
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {{1.0}, {2.0}}}}, {{"axis", -1}})
    .Invalid({{"X", Draw({2})}}, {{"axis", {0, -3}}}, "twice");

}  // namespace opgrad
