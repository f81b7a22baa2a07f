#include <algorithm>
#include <ranges>

#include "opgrad/framework/planner/passes.h"

namespace opgrad {

bool Lowered::Runs(const OpNode& op, const std::vector<bool>& live) const {
  return std::ranges::any_of(op.outputs | std::views::join,
                             [&](VarId id) { return live[id] && !graph->vars[id].value; });
}

std::vector<bool> Lowered::LiveVars() const {
  std::vector<bool> live(graph->vars.size());
  for (VarId fetch : fetches) live[fetch] = true;
  for (const Update& update : updates) live[update.value] = true;
  for (const OpNode& op : std::views::reverse(graph->ops)) {
    if (!Runs(op, live)) continue;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      if (NeedsValue(slot, graph->vars[id])) live[id] = true;
    });
  }
  return live;
}

}  // namespace opgrad
