#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "opgrad/framework/planner/plan.h"
#include "opgrad/framework/planner/tasks.h"

// The planner's passes, in the order in which they run. Each has a file of its name.
namespace opgrad {

// A request in terms of ops that have kernels.
struct Lowered {
  std::shared_ptr<Graph> graph;
  std::vector<VarId> feeds;
  std::vector<VarId> fetches;
  std::vector<Update> updates;

  // By op: for composites, which stay whole only because a kernel took them.
  std::unordered_map<int, Implementation> implementations;

  // The variables whose values the fetches and updates need.
  std::vector<bool> LiveVars() const;

  // Whether `op` must run to give `live` variables their values.
  bool Runs(const OpNode& op, const std::vector<bool>& live) const;
};

// Whether an op needs the variable in `slot` to be computed, rather than only its known shape.
inline bool NeedsValue(const SlotDef& slot, const VarNode& var) {
  return !slot.Is(kShapeOnly) || !var.type.shape.known();
}

// Prunes, binds the feeds' shapes, and replaces each composite that no kernel takes by its body.
// Ops are simplified as they are written out.
Lowered Expand(const Graph& graph, const Request& request, const Target& target);

// If some op waits for a size that depends on data, leaves in `lowered` what can run before it, and
// returns the request for the rest.
std::optional<Request> Cut(Lowered& lowered);

struct Work {
  std::vector<Task> tasks;
  std::vector<Memory> fetches;  // Where each one's value lies,
  std::vector<Memory> updates;  // and each update's new value.
};

// Chooses a kernel for each op that must run, and lets it read windows where they lie if it can.
Work MakeTasks(const Lowered& lowered, const Target& target);

// Tasks that run as one step, in order: loops and sums, or a kernel and then its epilogue.
using Group = std::vector<int>;

// Every task in a group, and the groups in an order in which they can run.
std::vector<Group> Fuse(const Lowered& lowered, const Work& work);

// A bound call for each group.
std::vector<Step> MakeSteps(const Lowered& lowered, const Work& work,
                            const std::vector<Group>& groups);

struct Schedule {
  std::vector<Step> steps;
  std::unordered_map<VarId, int> result_of;  // For variables that are written straight into one.
};

// Adds the steps that deliver results and, after every step that can fail, those that change state.
Schedule Commit(const Lowered& lowered, const Work& work, std::vector<Step> steps);

// Gives every use its memory. Values whose lives do not overlap share the arena.
void AssignMemory(const Lowered& lowered, const Schedule& schedule, Plan& plan);

}  // namespace opgrad
