#pragma once

#include <vector>

#include "opgrad/operators/collective/communicator.h"
#include "opgrad/operators/train/batches.h"
#include "opgrad/operators/train/meter.h"

namespace opgrad {

// How far a pass over the data has come.
struct Position {
  int64_t step = 0;
  int64_t epoch = 0;
  int64_t row = 0;  // The first of the next batch, in this epoch's order.
};

// What a rank asks of all ranks after a step. It rides on the exchange of the loss.
struct Wishes {
  bool stop = false;
  bool save = false;
  bool snapshot = false;
};

// Runs a program on this rank's part of one batch after another.
class Stepper {
 public:
  enum Mode : uint8_t { kTraining, kValidation };

  Stepper(Mode mode, const Program& program, const Scope& scope, const VarRef& loss,
          const Dataset& data, const TrainOptions& options);

  const Batches& batches() const { return batches_; }

  // Runs the batch at `position`, and moves that on. Returns the loss of the whole batch, adds the
  // measures to `sums`, and leaves in `wishes` what any rank wished.
  double Step(Position& position, WeightedSums& sums, Wishes& wishes);

  // Where NaN or infinity begins in this rank's part of that step, or nothing. It may change the
  // scope.
  std::string Examine(const Position& position);

 private:
  const std::vector<Feed>& PartAt(const Position& position, int64_t& rows);

  const Mode mode_;
  const TrainOptions& options_;
  Communicator& ranks_ = World();
  const Program program_;
  const Meter meter_;
  Batches batches_;
  const RunOptions run_options_;
  ExecutorOptions executor_options_;
  Executor executor_;
  int64_t shuffled_epoch_ = -1;
  std::vector<double> numbers_;
};

}  // namespace opgrad
