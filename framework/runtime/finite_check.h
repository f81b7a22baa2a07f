#pragma once

#include <vector>

#include "opgrad/framework/runtime/plan_runner.h"

namespace opgrad {

// `runner.Run`, for ExecutorOptions::check_finite. The updates' values are fetched and looked at
// before they replace any state. Only if something is not finite does the run repeat, keeping every
// value, to find where that began.
void RunCheckingFinite(PlanRunner& runner, const Graph& graph, const Request& request,
                       std::vector<Tensor>& results, Machine& machine);

}  // namespace opgrad
