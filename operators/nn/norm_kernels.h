#pragma once

#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// How a norm sees X: as rows of `length` elements. Scale and Bias have `entries`, each for a `run`
// of elements, and start over when they are used up.
struct NormLayout {
  int64_t length;
  int64_t entries = length;
  int64_t run = 1;
  bool centred = true;
};

// The FastKernel of a norm with the inputs X, Scale and Bias, or of its grad op.
Call BindNorm(const KernelContext& k, const NormLayout& layout);

}  // namespace opgrad
