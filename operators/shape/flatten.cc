#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(flatten)
    .Doc(
        "X with the axes from `start_axis` to `stop_axis`, both included, merged into one. A "
        "scalar gives a vector of one element.")
    .Input("X")
    .Output("Out")
    .Attr("start_axis", 0, "The first axis to merge.")
    .Attr("stop_axis", -1, "The last axis to merge.")
    .Shape([](const OpInfo& op) {
      const Shape x = op.shape("X").rank() == 0 ? Shape{1} : op.shape("X");
      const int first = NormalizeAxis(op.Int("start_axis"), x.rank());
      const int last = NormalizeAxis(op.Int("stop_axis"), x.rank());
      OPGRAD_REQUIRE(first <= last, op.Describe("X"), "; start_axis ", op.Int("start_axis"),
                     " comes after stop_axis ", op.Int("stop_axis"), ".");
      Shape shape = x.Slice(0, first);
      shape.push_back(x.Slice(first, last + 1).count());
      for (int64_t size : x.Slice(last + 1, x.rank())) shape.push_back(size);
      return shape;
    })
    .View()
    .Gradient([](Var dy, Var, Var x) { return Reshape(dy, x.sizes()); })
    .Example({{"X", Draw({2, 3, 4, 4})}}, {{"Out", Draw({2, 12, 4})}},
             {{"start_axis", 1}, {"stop_axis", 2}})
    .Sample({{"X", Draw({2, 3, 2})}})
    .Invalid({{"X", Draw({2, 3})}}, {{"start_axis", 1}, {"stop_axis", 0}}, "comes after")
    .Invalid({{"X", Draw({2, 3})}}, {{"stop_axis", 2}}, "out of range");

}  // namespace opgrad
