#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "opgrad/operators/train/loss_curve.h"
#include "opgrad/operators/train/stepper.h"

namespace opgrad {

// What a checkpoint holds beside the state, so that a run goes on as if it had not stopped.
struct History {
  Position position;
  int64_t rows = 0;  // Of the data that `position` lies in.
  uint64_t seed = 0;
  double seconds = 0;
  WeightedSums unreported;
  std::vector<TrainReport> reports;
  Series training_loss, validation_loss;
};

// In JSON.
std::string ToString(const History& history);
History ParseHistory(std::string_view text);

// A line of the log, in JSON. A number that is not finite is null.
std::string ToLogLine(const TrainReport& report);

// The whole lines at the start of `log` that are reports up to `step`.
std::string_view LogUpTo(std::string_view log, int64_t step);

}  // namespace opgrad
