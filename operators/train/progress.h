#pragma once

#include <string>

#include "opgrad/operators/train/history.h"

namespace opgrad {

// Tells a person on standard error how training goes. A terminal gets a bar that is drawn over, and
// anything else a plain line from time to time.
class Progress {
 public:
  Progress(bool shown, int64_t first_step, int64_t last_step);
  Progress(const Progress&) = delete;
  ~Progress();

  // `now` is in seconds since `first_step`, during which `rows` rows were trained on.
  void Update(const History& history, int64_t rows, double now) {
    if (now >= next_frame_) Draw(history, rows, now);
  }

  void Print(const TrainReport& report, double now);
  void Print(const std::string& line);

 private:
  void Draw(const History& history, int64_t rows, double now);
  void EraseBar();

  const bool shown_, on_terminal_;
  const int64_t first_step_, last_step_;
  double next_frame_;
  bool bar_stands_ = false;
};

}  // namespace opgrad
