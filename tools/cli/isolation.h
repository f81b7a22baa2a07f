// Runs checks in child processes, so that an operator that crashes or hangs fails by itself.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "opgrad/framework/testing/op_check.h"

namespace opgrad::cli {

// What a job calls before each step, so that a crash can be placed. It also restarts the clock.
using OnStep = std::function<void(testing::Check check, const std::string& sample)>;

struct Job {
  std::string instruction_set;  // The child's OPGRAD_MAX_ISA, or empty to leave that alone.
  std::function<testing::OpReport(const OnStep&)> run;
};

struct JobResult {
  testing::OpReport report;  // Without its type.
  double seconds = 0;
};

struct IsolationOptions {
  int processes = 1;
  double timeout_seconds = 60;  // For one step.
};

// Calls done(index, result) for each job, in order. The children are forks, so this process must
// not have run a kernel: OpenMP's threads do not survive a fork, and the instruction set is chosen
// once.
void RunIsolated(const std::vector<Job>& jobs, const IsolationOptions& options,
                 const std::function<void(size_t, const JobResult&)>& done);

}  // namespace opgrad::cli
