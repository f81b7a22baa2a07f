#include <algorithm>
#include <climits>

#include "opgrad/framework/planner/passes.h"

namespace opgrad {

std::vector<int> Fuse(const Graph& graph, const std::vector<bool>& runs,
                      const std::vector<bool>& fusable) {
  // A group keeps all its inputs alive until it runs, and streams them all at once.
  constexpr int kLargestGroup = 48;

  const auto output_of = [&](int op) { return graph.ops[op].outputs[0][0]; };
  const auto count_of = [&](int op) { return graph.vars[output_of(op)].type.shape.count(); };
  std::vector<int> group(graph.ops.size()), size(graph.ops.size());
  std::vector<int> first_reader(graph.vars.size(), INT_MAX);
  for (int op = static_cast<int>(graph.ops.size()) - 1; op >= 0; --op) {
    group[op] = op;
    if (!runs[op]) continue;
    if (fusable[op]) {
      const int reader = first_reader[output_of(op)];
      if (reader != INT_MAX && fusable[reader] && count_of(reader) == count_of(op) &&
          size[reader] < kLargestGroup) {
        group[op] = reader;
      }
    }
    ++size[group[op]];
    ForEachInput(graph.ops[op], [&](const SlotDef& slot, VarId id) {
      if (!slot.Is(kShapeOnly)) first_reader[id] = std::min(first_reader[id], group[op]);
    });
  }
  return group;
}

}  // namespace opgrad
