#include "opgrad/framework/planner/plan.h"

#include "opgrad/framework/core/printable.h"
#include "opgrad/framework/planner/passes.h"
#include "opgrad/framework/planner/redzones.h"

namespace opgrad {

Plan MakePlan(const Graph& graph, const Request& request, const Target& target) {
  Lowered lowered = Expand(graph, request, target);
  Plan plan{.graph = lowered.graph};
  plan.remainder = Cut(lowered);
  for (int feed = 0; feed < lowered.feeds.size(); ++feed) {
    const auto& value = lowered.graph->vars[lowered.feeds[feed]].value;
    if (value) plan.static_feeds.push_back({feed, value});
  }
  for (VarId fetch : lowered.fetches) plan.results.push_back(lowered.graph->vars[fetch].type);

  const Work work = MakeTasks(lowered, target);
  Schedule schedule = Commit(lowered, work, MakeSteps(lowered, work, Fuse(lowered, work)));
  AssignMemory(lowered, schedule, plan);
  plan.steps = std::move(schedule.steps);
  AddRedzones(plan);
  return plan;
}

std::string ToString(const Plan& plan) {
  std::string text =
      StrCat(plan.steps.size(), " steps in an arena of ", plan.arena_bytes, " bytes");
  for (size_t i = 0; i < plan.steps.size(); ++i)
    text += StrCat("\n  ", i, ": ", Printable(plan.steps[i].label));
  if (plan.remainder)
    text += "\n  The rest is planned once the sizes that depend on data are known.";
  return text;
}

}  // namespace opgrad
