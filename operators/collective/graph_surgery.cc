#include "opgrad/operators/collective/graph_surgery.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/inference.h"

namespace opgrad {

GraphSurgery::GraphSurgery(Graph& graph) : graph_(graph), followers_(graph.ops.size()) {
  // Errors go on naming each op by its place in the user's program.
  for (size_t index = 0; index < graph.ops.size(); ++index) {
    graph.ops[index].origin = graph.OriginOf(index);
  }
}

void GraphSurgery::MoveOutput(VarId from, VarId to) {
  const VarNode& source = graph_.vars[from];
  VarNode& target = graph_.vars[to];
  std::ranges::replace(graph_.ops[source.producer].outputs | std::views::join, from, to);
  target.producer = source.producer;
  target.type = source.type;
  target.value = source.value;
}

Var GraphSurgery::Detach(VarId id) {
  const VarId local = graph_.AddVar(
      {.name = graph_.UniqueName(graph_.vars[id].name + "@local"), .kind = VarNode::kComputed});
  MoveOutput(id, local);
  return graph_.Handle(local);
}

void GraphSurgery::Attach(VarId id, const Var& value) {
  if (value.type() != graph_.vars[id].type) reshaped_.push_back(id);
  MoveOutput(value.id(), id);
  graph_.Unname(value.id());
  graph_.vars[value.id()] = {.kind = VarNode::kRemoved};
}

int GraphSurgery::ReadyAfter(VarId id) const {
  const int producer = graph_.vars[id].producer;
  if (producer < 0) return 0;
  const OpNode& op = graph_.ops[producer];
  if (op.def->type != builtin::kIdentity && op.def->type != builtin::kAddN) return producer;
  int last = 0;
  for (VarId part : op.inputs[0]) last = std::max(last, graph_.vars[part].producer);
  return std::min(last, producer);
}

void GraphSurgery::PlaceAfter(int index, const Var& value) {
  followers_.at(index).push_back(graph_.vars[value.id()].producer);
}

void GraphSurgery::Emit(int index) {
  if (index < 0 || emitted_[index]) return;
  emitted_[index] = true;
  for (VarId id : graph_.ops[index].inputs | std::views::join) Emit(graph_.vars[id].producer);
  order_.push_back(index);
}

void GraphSurgery::Finish() {
  emitted_.resize(graph_.ops.size());
  for (int index = 0; index < graph_.ops.size(); ++index) {
    Emit(index);
    if (index >= followers_.size()) continue;
    for (int follower : followers_[index]) Emit(follower);
  }

  std::vector<bool> changed(graph_.vars.size());
  for (VarId id : reshaped_) changed[id] = true;
  std::deque<OpNode> old = std::exchange(graph_.ops, {});
  for (int index : order_) {
    const OpNode& op = graph_.ops.emplace_back(std::move(old[index]));
    const std::vector<VarId> outputs = AllVars(op.outputs);
    for (VarId id : outputs) graph_.vars[id].producer = static_cast<int>(graph_.ops.size()) - 1;
    if (std::ranges::none_of(AllVars(op.inputs), [&](VarId id) { return changed[id]; })) continue;
    const std::vector<std::vector<TensorType>> types = InferOutputs(graph_.Info(op));
    auto id = outputs.begin();
    for (const TensorType& type : types | std::views::join) {
      changed[*id] = std::exchange(graph_.vars[*id].type, type) != type;
      ++id;
    }
  }
}

}  // namespace opgrad
