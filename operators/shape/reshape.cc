#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(reshape)
    .Doc("The elements of X, in row-major order, in another shape.")
    .Input("X")
    .Output("Out")
    .SizesAttr("shape", "Shape", "One entry may be -1, for whatever is left.")
    .Shape([](const OpInfo& op) {
      Shape shape, given;
      int open = -1;
      for (const std::optional<int64_t>& size : op.PartialInts("shape")) {
        OPGRAD_REQUIRE(size.value_or(0) >= 0 || (size == -1 && open < 0),
                       "`shape` may hold one -1 and no other negative size.");
        if (size == -1) open = shape.rank();
        shape.push_back(size.value_or(kUnknown));
        given.push_back(size == -1 ? 1 : shape[-1]);
      }
      const int64_t count = op.shape("X").count(), part = given.count();
      if (count == kUnknown || part == kUnknown) return shape;
      OPGRAD_REQUIRE(open < 0 ? part == count : part != 0 && count % part == 0, op.Describe("X"),
                     ", and its ", count, " elements do not make the shape ", shape, ".");
      if (open >= 0) shape[open] = count / part;
      return shape;
    })
    .View()
    .Gradient([](Var dy, Var, Var x) { return Reshape(dy, x.sizes()); })
    .Example({{"X", {1.0, 2.0, 3.0, 4.0}}}, {{"Out", {{1.0, 2.0}, {3.0, 4.0}}}},
             {{"shape", {2, -1}}})
    .Invalid({{"X", Draw({5})}}, {{"shape", {2, -1}}}, "do not make the shape")
    .Invalid({{"X", Draw({4})}}, {{"shape", {-1, -1}}}, "one -1");

}  // namespace opgrad
