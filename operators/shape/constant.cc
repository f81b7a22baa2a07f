#include <cstring>

#include "opgrad/framework/graph/op.h"

namespace opgrad {

OPGRAD_REGISTER_OP(constant)
    .Doc("A tensor that stands in the program.")
    .Output("Out")
    .RequiredAttr("value", AttrType::kTensor, "The tensor.")
    .Shape([](const OpInfo& op) { return op.TensorAttr("value").type(); })
    .Kernel<kAnyDType>([](const KernelContext& k) {
      const auto out = k.Output<std::byte>("Out");
      std::memcpy(out.data(), k.TensorAttr("value").raw_data(), out.size());
    })
    .NotDifferentiable()
    .Example({}, {{"Out", {1, 2}}}, {{"value", Tensor::Of({1, 2}, DType::kInt64)}});

}  // namespace opgrad
