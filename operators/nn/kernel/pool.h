#pragma once

#include "opgrad/framework/registry/kernel.h"
#include "opgrad/operators/nn/kernel/pool_loops.h"
#include "opgrad/operators/nn/pool_geometry.h"

namespace opgrad {

// The FastKernel of a pooling operator or its grad op.
struct PoolKernel {
  Call operator()(const KernelContext& k) const;

  PoolPass pass;
};

}  // namespace opgrad
