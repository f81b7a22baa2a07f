#pragma once

#include "opgrad/framework/graph/apply.h"

// Normalisation by stored statistics. docs/operators.md describes the operator.
namespace opgrad {

struct DataNormOptions {
  bool enable_scale_and_shift = false;
  int64_t slot_dim = -1;
  double summary_decay_rate = 0.9999999;
  double epsilon = 1e-4;
  bool training = true;
  bool sync_stats = false;  // Adds the batches of all ranks to the statistics.
};

// Each is [C].
struct DataNormStatistics {
  Var batch_size;
  Var batch_sum;
  Var batch_square_sum;
};

struct DataNormResult {
  Var y;
  Var means;
  Var scales;
  DataNormStatistics statistics;  // With this batch added.
};

namespace functional {

inline DataNormResult DataNorm(const Operand& x, const DataNormStatistics& statistics,
                               const Operand& scale_w = {}, const Operand& bias = {},
                               const DataNormOptions& options = {}) {
  const Vars out = ApplyAll(
      "data_norm",
      {x, statistics.batch_size, statistics.batch_sum, statistics.batch_square_sum, scale_w, bias},
      {{"enable_scale_and_shift", options.enable_scale_and_shift},
       {"slot_dim", options.slot_dim},
       {"summary_decay_rate", options.summary_decay_rate},
       {"epsilon", options.epsilon},
       {"training", options.training},
       {"sync_stats", options.sync_stats}});
  return {out[0], out[1], out[2], {out[3], out[4], out[5]}};
}

}  // namespace functional
}  // namespace opgrad
