#pragma once

#include "opgrad/framework/registry/kernel.h"

// The cpu kernels of cross_entropy and cross_entropy_grad. Nothing of the logits' size is kept
// between them: the second needs an exponential of each logit in any case.
namespace opgrad {

Call BindCrossEntropy(const KernelContext& k);

// Declines if the weights' gradient is wanted.
Call BindCrossEntropyGrad(const KernelContext& k);

}  // namespace opgrad
