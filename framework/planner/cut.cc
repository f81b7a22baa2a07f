#include <ranges>
#include <set>

#include "opgrad/framework/planner/passes.h"

namespace opgrad {

std::optional<Request> Cut(Lowered& lowered) {
  const Graph& graph = *lowered.graph;
  const std::vector<bool> live = lowered.LiveVars();
  std::vector<bool> waiting(graph.vars.size());
  std::set<VarId> handed_over;
  const auto hand_over = [&](VarId id, bool is_static) {
    const VarNode& var = graph.vars[id];
    const bool readable_later = var.value || (var.kind != VarNode::kComputed && !is_static);
    if (!waiting[id] && !readable_later) handed_over.insert(id);
  };

  bool any_waits = false;
  for (const OpNode& op : graph.ops) {
    if (!lowered.Runs(op, live)) continue;
    bool waits = false;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      const VarNode& var = graph.vars[id];
      waits |= (waiting[id] && NeedsValue(slot, var)) || (slot.Is(kStatic) && !var.value);
    });
    if (!waits) continue;
    any_waits = true;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      if (NeedsValue(slot, graph.vars[id])) hand_over(id, slot.Is(kStatic));
    });
    for (VarId id : op.outputs | std::views::join) waiting[id] = true;
  }
  if (!any_waits) return std::nullopt;

  for (VarId fetch : lowered.fetches) hand_over(fetch, false);
  for (const Update& update : lowered.updates) hand_over(update.value, false);
  Request rest{.feeds = lowered.feeds, .fetches = lowered.fetches};
  rest.updates.swap(lowered.updates);
  rest.feeds.insert(rest.feeds.end(), handed_over.begin(), handed_over.end());
  lowered.fetches.assign(handed_over.begin(), handed_over.end());
  return rest;
}

}  // namespace opgrad
