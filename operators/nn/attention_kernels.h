#pragma once

#include "opgrad/framework/registry/kernel.h"

// What attention's record and its kernels share.
namespace opgrad {

// `shape` without its length and its last axis: an entry for each head.
Shape HeadAxes(const OpInfo& attention, const Shape& shape);

// Whether Query, Key and Value have the same heads, so that none is broadcast.
bool HeadsMatch(const OpInfo& attention);

// The kernels of attention and attention_grad, for float and double. They decline empty inputs,
// heads that do not match, and a Bias whose gradient is wanted.
template <typename T>
Call BindAttention(const KernelContext& k);
template <typename T>
Call BindAttentionGrad(const KernelContext& k);

}  // namespace opgrad
