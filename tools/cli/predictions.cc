#include "opgrad/tools/cli/predictions.h"

#include <algorithm>

#include "opgrad/operators/collective/dependence.h"

namespace opgrad::cli {

Vars Predictions(const Program& program, const Vars& fed) {
  Graph& graph = program.graph();
  Vars unknown = program.inputs();
  std::erase_if(
      unknown, [&](const Var& input) { return std::ranges::count(fed, input.id(), &Var::id) > 0; });
  for (const OpNode& op : graph.ops) {
    if (op.gradient_of < 0) continue;
    for (VarId id : AllVars(op.outputs)) unknown.push_back(graph.Handle(id));
  }
  const Marks out_of_reach = Descendants(graph, unknown);

  Marks from_values(graph.vars.size()), read(graph.vars.size());
  for (const Var& var : fed) from_values[var.id()] = true;
  for (const Update& update : graph.updates) read[update.value] = true;
  for (const OpNode& op : graph.ops) {
    if (AnyOutput(op, out_of_reach)) continue;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      if (slot.Is(kShapeOnly) || !from_values[id]) return;
      read[id] = true;
      for (VarId output : AllVars(op.outputs)) from_values[output] = true;
    });
  }

  Vars last;
  for (const OpNode& op : graph.ops) {
    // An op's other outputs, such as new statistics, are by-products once its first is read.
    const bool first_is_read = !op.outputs[0].empty() && read[op.outputs[0][0]];
    for (size_t slot = 0; slot < (first_is_read ? 1 : op.outputs.size()); ++slot) {
      if (op.def->outputs[slot].Is(kIntermediate)) continue;
      for (VarId id : op.outputs[slot]) {
        if (from_values[id] && !read[id] && !graph.vars[id].name.empty()) {
          last.push_back(graph.Handle(id));
        }
      }
    }
  }
  return last;
}

}  // namespace opgrad::cli
