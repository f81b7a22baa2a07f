#pragma once

#include "opgrad/framework/graph/apply.h"

// Batch normalisation. docs/operators.md describes the operator.
namespace opgrad {

struct BatchNormOptions {
  int64_t axis = 1;
  double epsilon = 1e-5;
  double momentum = 0.9;  // The share of the old running value that is kept.
  bool training = true;
  bool unbiased = true;
  bool sync_stats = false;  // Takes the statistics over all ranks.
};

struct BatchNormResult {
  Var y;
  Var mean;  // The running statistics after this batch.
  Var variance;
};

namespace functional {

// Any operand but x may be empty; mean and variance come together.
inline BatchNormResult BatchNorm(const Operand& x, const Operand& scale, const Operand& bias,
                                 const Operand& mean = {}, const Operand& variance = {},
                                 const BatchNormOptions& options = {}) {
  const Vars out = ApplyAll("batch_norm", {x, scale, bias, mean, variance},
                            {{"axis", options.axis},
                             {"epsilon", options.epsilon},
                             {"momentum", options.momentum},
                             {"training", options.training},
                             {"unbiased", options.unbiased},
                             {"sync_stats", options.sync_stats}});
  return {out[0], out[1], out[2]};
}

}  // namespace functional
}  // namespace opgrad
