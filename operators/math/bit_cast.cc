#include <cstring>

#include "opgrad/framework/graph/op.h"

namespace opgrad {

OPGRAD_REGISTER_OP(bit_cast)
    .Doc("The bits of x, read as another dtype of the same width.")
    .Input("X")
    .Output("Out")
    .RequiredAttr("dtype", AttrType::kDType, "The result's dtype, which is not bool.")
    .Shape([](const OpInfo& op) {
      const DType dtype = op.DTypeAttr("dtype");
      OPGRAD_REQUIRE(SizeOf(dtype) == SizeOf(op.dtype()) && dtype != DType::kBool, "X is ",
                     op.dtype(), ", whose bits cannot be read as ", dtype, ".");
      return TensorType{dtype, op.shape("X")};
    })
    .ElementwiseLoop(kAnyDType,
                     [](const OpInfo& op) -> Loop {
                       return [size = SizeOf(op.dtype())](const void* const* in, void* out,
                                                          int64_t count) {
                         std::memmove(out, in[0], count * size);
                       };
                     })
    .NotDifferentiable()
    .Example({{"X", {0.0, 5e-324}}}, {{"Out", {0, 1}}}, {{"dtype", DType::kInt64}})
    .Invalid({{"X", Draw({2})}}, {{"dtype", DType::kUint8}}, "cannot be read as");

}  // namespace opgrad
