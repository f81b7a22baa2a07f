#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {
namespace {

Loop Select(const OpInfo& op) {
  Loop loop;
  VisitDType(op.dtype(), [&]<typename T>() {
    loop = [](const void* const* inputs, void* output, int64_t count) {
      const auto* condition = static_cast<const bool*>(inputs[0]);
      for (int64_t i = 0; i < count; ++i) {
        static_cast<T*>(output)[i] = static_cast<const T*>(inputs[condition[i] ? 1 : 2])[i];
      }
    };
  });
  return loop;
}

}  // namespace

OPGRAD_REGISTER_OP(where)
    .Doc(
        "x where the condition holds, and y elsewhere. The other value is never used, so it may be "
        "NaN.")
    .Input("Condition", DType::kBool)
    .Input("X")
    .Input("Y")
    .Output("Out")
    .ElementwiseLoop(kAnyDType, Select)
    .Vectorized(vectorized::Select)
    .Gradient([](Var dy, Var, Var condition) {
      return Vars{{}, Where(condition, dy, 0), Where(condition, 0, dy)};
    })
    .Example({{"Condition", {true, false}}, {"X", {1.0, 2.0}}, {"Y", 9.0}}, {{"Out", {1.0, 9.0}}});

}  // namespace opgrad
