#pragma once

#include <vector>

#include "opgrad/framework/runtime/plan_runner.h"

namespace opgrad {

// ExecutorOptions::check_finite. The updates' values are fetched and looked at before they replace
// any state. Only if something is not finite does the run repeat, keeping every value, to find
// where that began.
class FiniteCheck {
 public:
  // As `runner.Run`.
  void Run(PlanRunner& runner, const Graph& graph, const Request& request,
           std::vector<Tensor>& results, Machine& machine);

 private:
  PlanRunner committer_;  // Its own, so that the executor's last plan is the one that computes.
};

}  // namespace opgrad
