#include "opgrad/framework/graph/op.h"

namespace opgrad {

OPGRAD_REGISTER_OP(random_key)
    .Doc(
        "The key that a random op draws with: two int64 values that follow from the program's "
        "seed, the scope's step and `stream`. A random op that is given no key gets one of these.")
    .Output("Out")
    .RequiredAttr("stream", AttrType::kInt, "Keys of different streams are independent.")
    .Range(0, INT32_MAX)
    .Shape([](const OpInfo&) { return TensorType{DType::kInt64, {2}}; })
    .Kernel<DType::kInt64>([](const KernelContext& k) -> Call {
      return [&run = k.run_key(), stream = k.Int("stream"), out = k.Output<int64_t>("Out")] {
        const RandomKey key = run.Fold(stream);
        out[0] = static_cast<int64_t>(key.high);
        out[1] = static_cast<int64_t>(key.low);
      };
    })
    .Impure()
    .NotDifferentiable()
    .Example({}, {{"Out", Draw({2})}}, {{"stream", 0}});

}  // namespace opgrad
