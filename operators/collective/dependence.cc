#include "opgrad/operators/collective/dependence.h"

#include <algorithm>
#include <ranges>

#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/planner/passes.h"

namespace opgrad {
namespace {

// Marks the outputs of each op that reads a marked variable, then lets `amend` have its say.
template <typename Amend>
Marks Spread(const Graph& graph, const Vars& sources, const Amend& amend) {
  Marks marks(graph.vars.size());
  for (const Var& source : sources) marks[source.id()] = true;
  for (const OpNode& op : graph.ops) {
    bool reads = false;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      reads |= marks[id] && NeedsValue(slot, graph.vars[id]);
    });
    for (VarId id : op.outputs | std::views::join) marks[id] = marks[id] || reads;
    amend(op, marks);
  }
  return marks;
}

// The first output slot from which on all ranks get the same values.
size_t FirstSharedOutput(const OpNode& op) {
  const std::string& type = op.def->type;
  if (type == "all_reduce" || type == "all_reduce_finish" || type == "all_gather" ||
      type == "all_gather_sized" || type == "broadcast") {
    return 0;
  }
  const Attribute* sync = op.def->forward == nullptr ? op.attrs.Find("sync_stats") : nullptr;
  return sync != nullptr && *sync == Attribute(true) ? 1 : op.outputs.size();
}

}  // namespace

Marks Ancestors(const Graph& graph, const std::vector<VarId>& vars, const Marks& barrier) {
  Marks marks(graph.vars.size());
  for (VarId id : vars) marks[id] = true;
  const auto passes = [&](VarId id) { return marks[id] && (id >= barrier.size() || !barrier[id]); };
  for (const OpNode& op : std::views::reverse(graph.ops)) {
    if (std::ranges::none_of(op.outputs | std::views::join, passes)) continue;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      if (NeedsValue(slot, graph.vars[id])) marks[id] = true;
    });
  }
  return marks;
}

Marks Descendants(const Graph& graph, const Vars& vars) {
  return Spread(graph, vars, [](const OpNode&, Marks&) {});
}

Vars BatchInputs(const Program& program) {
  Vars inputs = program.inputs();
  const auto is_fixed = [](const Var& input) { return input.shape().known(); };
  if (!std::ranges::all_of(inputs, is_fixed)) std::erase_if(inputs, is_fixed);
  std::erase_if(inputs, [](const Var& input) { return input.rank() == 0; });
  return inputs;
}

Marks LocalVars(const Program& program) {
  return Spread(program.graph(), BatchInputs(program), [](const OpNode& op, Marks& marks) {
    if (op.def->type == "process_rank") marks[op.outputs[0][0]] = true;
    for (VarId id : op.outputs | std::views::drop(FirstSharedOutput(op)) | std::views::join) {
      marks[id] = false;
    }
  });
}

}  // namespace opgrad
