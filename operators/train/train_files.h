#pragma once

#include <optional>
#include <string>

#include "opgrad/operators/train/checkpoint_lock.h"
#include "opgrad/operators/train/history.h"

namespace opgrad {

// The checkpoint, the log and the curve of one run. Only rank 0 touches them, so the ranks need no
// file system in common.
class TrainFiles {
 public:
  // Throws an Error on rank 0 if another run is using the checkpoint.
  TrainFiles(const Program& program, const Scope& scope, const VarRef& loss,
             const TrainOptions& options);

  // If the checkpoint exists, loads it into rank 0's scope and returns its history on every rank.
  std::optional<History> Resume() const;

  // Leaves in the log what had happened by `step`.
  void StartLog(int64_t step) const;
  void Log(const TrainReport& report) const;

  void SaveCheckpoint(const History& history) const;
  void SaveCurve(const History& history) const;

 private:
  const Program program_;
  const Scope scope_;
  std::string checkpoint_, log_, curve_;  // Empty on other ranks.
  std::string loss_name_;
  std::optional<CheckpointLock> checkpoint_lock_;
};

}  // namespace opgrad
