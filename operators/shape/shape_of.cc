#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/axis_attr.h"

namespace opgrad {

OPGRAD_REGISTER_OP(shape_of)
    .Doc("The sizes of X, as an int64 vector. Its values are not read.")
    .Input("X", kShapeOnly)
    .Output("Out")
    .Shape([](const OpInfo& op) { return TensorType{DType::kInt64, {op.shape("X").rank()}}; })
    .Kernel<kAnyDType>([](const KernelContext& k) {
      std::ranges::copy(k.shape("X"), k.Output<int64_t>("Out").begin());
    })
    .NotDifferentiable()
    .Example({{"X", Draw({2, 3})}}, {{"Out", {2, 3}}});

OPGRAD_REGISTER_OP(size_of)
    .Doc("One size of X, as an int64 scalar. Its values are not read.")
    .Input("X", kShapeOnly)
    .Output("Out")
    .Attr("axis", 0, "Which size.")
    .Shape([](const OpInfo& op) {
      AxisOf(op);
      return TensorType{DType::kInt64, {}};
    })
    .Kernel<kAnyDType>([](const KernelContext& k) {
      k.Output<int64_t>("Out")[0] = k.shape("X")[k.Int("axis")];
    })
    .NotDifferentiable()
    .Example({{"X", Draw({2, 3})}}, {{"Out", 3}}, {{"axis", -1}})
    .Invalid({{"X", Draw({2, 3})}}, {{"axis", 2}}, "out of range");

}  // namespace opgrad
