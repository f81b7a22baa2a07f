#pragma once

#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// The kernels of attention and attention_grad, for float and double. They decline empty inputs,
// heads that do not match, and a Bias whose gradient is wanted.
template <typename T>
Call BindAttention(const KernelContext& k);
template <typename T>
Call BindAttentionGrad(const KernelContext& k);

}  // namespace opgrad
