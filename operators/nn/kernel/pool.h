#pragma once

#include "opgrad/framework/registry/kernel.h"
#include "opgrad/operators/nn/pool_geometry.h"

namespace opgrad {

enum class PoolPass : uint8_t { kMax, kMaxGrad, kAverage, kAverageGrad };

// The FastKernel of a pooling operator or its grad op.
struct PoolKernel {
  Call operator()(const KernelContext& k) const;

  PoolPass pass;
};

}  // namespace opgrad
