#include "opgrad/framework/core/convert.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {

OPGRAD_REGISTER_OP(cast)
    .Doc(
        "x in another dtype. A float loses its fraction, saturates at an integer type's limits, "
        "and gives 0 if it is NaN. Integers wrap around. Anything but 0 is true.")
    .Input("X")
    .Output("Out")
    .RequiredAttr("dtype", AttrType::kDType, "The result's dtype.")
    .Shape([](const OpInfo& op) { return TensorType{op.DTypeAttr("dtype"), op.shape("X")}; })
    .ElementwiseLoop(kAnyDType,
                     [](const OpInfo& op) -> Loop {
                       const Converter convert = ConverterFor(op.dtype(), op.DTypeAttr("dtype"));
                       return [=](const void* const* in, void* out, int64_t count) {
                         convert(in[0], out, count);
                       };
                     })
    .Gradient([](Var dy, Var, Var x) { return Cast(dy, x.dtype()); })
    .Example({{"X", {-1.7, 2.5}}}, {{"Out", {-1, 2}}}, {{"dtype", DType::kInt64}})
    .Sample({{"X", Draw({3, 7})}}, {{"dtype", DType::kFloat64}});

}  // namespace opgrad
