#pragma once

#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// Whether a batch_norm op normalises by its Mean and Variance, rather than by the batch's.
inline bool HasFixedStatistics(const OpInfo& op) { return op.Has("Mean") && !op.Bool("training"); }

inline bool SyncsStatistics(const OpInfo& op) {
  return op.Bool("sync_stats") && !HasFixedStatistics(op);
}

// The fast kernels of batch_norm and batch_norm_grad. Each reads its large inputs twice.
template <typename T>
Call BindBatchNorm(const KernelContext& k);
template <typename T>
Call BindBatchNormGrad(const KernelContext& k);

}  // namespace opgrad
