#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "opgrad/framework/planner/bind.h"
#include "opgrad/framework/planner/plan.h"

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

// For each op, the index of the last op of its group. Ops with `fusable` set join the group of
// their earliest reader if that has as many elements, so a group never waits for itself.
std::vector<int> Fuse(const Graph& graph, const std::vector<bool>& runs,
                      const std::vector<bool>& fusable);

struct Schedule {
  VarId Storage(VarId var) const {
    while (storage[var] != var) var = storage[var];
    return var;
  }

  std::vector<Step> steps;

  // By variable: the variable whose memory it occupies. Views and in-place updates share another's.
  std::vector<VarId> storage;

  // By variable: the result whose memory it occupies.
  std::unordered_map<VarId, int> result_of;
};

// Binds a kernel for each op or fused group.
Schedule MakeSteps(const Lowered& lowered, const Target& target);

// Adds the steps that deliver results and, after every step that can fail, those that change state.
void Commit(const Lowered& lowered, Schedule& schedule);

// Gives every use its memory. Values whose lives do not overlap share the arena.
void AssignMemory(const Lowered& lowered, const Schedule& schedule, Plan& plan);

}  // namespace opgrad
