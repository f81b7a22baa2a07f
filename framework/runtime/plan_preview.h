#pragma once

#include <span>
#include <string>

#include "opgrad/framework/planner/plan.h"
#include "opgrad/framework/runtime/executor.h"

namespace opgrad {

// Describes the plan for `request`, which has no values yet: `feeds` say what is known of them.
std::string PreviewPlan(const Graph& graph, Request request, std::span<const PlannedFeed> feeds,
                        const Target& target);

}  // namespace opgrad
