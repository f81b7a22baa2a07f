#include "opgrad/framework/planner/layout.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "opgrad/framework/core/permutation.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/inference.h"
#include "opgrad/framework/graph/op_context.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad {
namespace {

using Order = std::vector<int64_t>;

struct Choice {
  Order order;
  Attrs attrs;
};

Window WindowOf(const VarNode& var) {
  return var.alias && !var.value ? var.alias->window : Window(var.type.shape);
}

bool LiesOnlyIn(const VarNode& var, const Order& order) {
  return !WindowOf(var).packed() && WindowOf(var).Transposed(order).packed();
}

bool IsImages(const OpDef& def, const SlotDef& slot) {
  return std::ranges::count(def.images, slot.name) > 0;
}

std::optional<Choice> ChannelsLast(const Graph& graph, const OpNode& op, const OpInfo& info) {
  Order order;
  bool arriving = false, fits = true;
  ForEachInput(op, [&](const SlotDef& slot, VarId id) {
    if (!IsImages(*op.def, slot)) return;
    const int rank = graph.vars[id].type.shape.rank();
    fits &= rank > 2 && (order.empty() || order.size() == rank);
    if (!fits) return;
    order.resize(rank);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    arriving |= LiesOnlyIn(graph.vars[id], order);
  });
  if (!fits || order.empty()) return std::nullopt;
  const Attrs added = op.def->channels_last(info, arriving);
  if (added.empty()) return std::nullopt;
  Choice choice = {order, op.attrs};
  for (const NamedAttribute& attr : added) choice.attrs.Set(attr.name, attr.value);
  return choice;
}

// Whether an input is transposed with its op. A static one holds sizes, not elements.
bool Moves(const OpDef& def, const SlotDef& slot) {
  return def.channels_last != nullptr ? IsImages(def, slot) : !slot.Is(kStatic);
}

// With leading axes of size 1.
Shape WithRank(const Shape& shape, size_t rank) {
  std::vector<int64_t> sizes = shape.vector();
  sizes.insert(sizes.begin(), rank - sizes.size(), 1);
  return Shape(sizes);
}

// Whether an elementwise op, whose inputs broadcast to `shape`, gives the transposed result for
// transposed inputs. Only its shape rule can tell, since that may take sizes by axis from anywhere.
bool Commutes(const OpInfo& op, const Shape& shape, const Order& order) {
  const auto transposed = [&](const Shape& own) {
    return own.rank() == 0 ? own : Window(WithRank(own, order.size())).Transposed(order).shape;
  };
  const auto gives = [](const OpInfo& use, const Shape& expected) {
    const std::vector<TensorType> results = InferOutputs(use)[0];
    return results.size() == 1 && results[0].shape == expected;
  };
  Arguments inputs = op.input_arguments();
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    if (!Moves(op.def(), op.def().inputs[slot])) continue;
    for (Argument& input : inputs[slot]) input.type.shape = transposed(input.type.shape);
  }
  try {
    return gives(op, shape) && gives({op.def(), op.attrs(), inputs}, transposed(shape));
  } catch (const Error&) {
    return false;  // A mistake of the user's comes up again when the op is lowered as it is.
  }
}

// An elementwise op works in the order in which most of its whole inputs lie. Feeds and state count
// for more, since a result that is compared with them or replaces them would have to be moved back.
std::optional<Choice> CommonOrder(Graph& graph, const OpNode& op, const OpInfo& info) {
  Order order;
  Shape shape;
  bool fits = true;
  ForEachInput(op, [&](const SlotDef& slot, VarId id) {
    if (!Moves(*op.def, slot)) return;
    const Shape& own = graph.vars[id].type.shape;
    fits &= CanBroadcast(shape, own);
    if (fits) shape = Broadcast(shape, own);
  });
  std::vector<VarId> whole;
  ForEachInput(op, [&](const SlotDef& slot, VarId id) {
    if (!fits || slot.Is(kShapeOnly) || graph.vars[id].type.shape != shape) return;
    whole.push_back(id);
    if (order.empty()) order = StorageOrder(graph.Handle(id));
  });
  if (order.empty()) return std::nullopt;
  int votes = 0;
  for (VarId id : whole) {
    const VarNode& var = graph.vars[id];
    if (LiesOnlyIn(var, order)) {
      ++votes;
    } else if (WindowOf(var).packed() || !StorageOrder(graph.Handle(id)).empty()) {
      votes -= var.kind == VarNode::kComputed ? 1 : 2;
    }
  }
  if (votes < 0 || !Commutes(info, shape, order)) return std::nullopt;
  return Choice{order, op.attrs};
}

}  // namespace

std::optional<SlotVars> LowerTransposed(Graph& graph, const OpNode& op, const OpInfo& info,
                                        const std::vector<bool>& wanted, const LowerOp& lower) {
  const OpDef& def = *op.def;
  std::optional<Choice> choice;
  if (def.channels_last != nullptr) {
    choice = ChannelsLast(graph, op, info);
  } else if (def.elementwise && def.broadcasts) {
    choice = CommonOrder(graph, op, info);
  }
  if (!choice) return std::nullopt;
  InferOutputs(info);  // Mistakes are reported in the user's own shapes.

  const auto apply = [&](std::string_view type, VarId id, const Attrs& attrs) {
    OpNode added{.def = &GetOp(type), .attrs = attrs, .inputs = {{id}}, .origin = op.origin};
    added.inputs.resize(added.def->inputs.size());
    return lower(added, {true})[0][0];
  };
  const Order& order = choice->order;
  OpNode moved = op;
  moved.attrs = choice->attrs;
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    if (!Moves(def, def.inputs[slot])) continue;
    for (VarId& id : moved.inputs[slot]) {
      const Shape shape = graph.vars[id].type.shape;
      if (shape.rank() == 0) continue;
      if (shape.rank() < order.size()) {
        id = apply(builtin::kReshape, id, {{"shape", WithRank(shape, order.size()).vector()}});
      }
      id = apply(builtin::kTranspose, id, {{"axes", order}});
    }
  }
  SlotVars outputs = lower(moved, wanted);

  const Order inverse = InversePermutation(order);
  auto is_wanted = wanted.begin();
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const bool moves = Moves(def, def.outputs[slot]);
    for (VarId& id : outputs[slot]) {
      if (*is_wanted++ && moves) id = apply(builtin::kTranspose, id, {{"axes", inverse}});
    }
  }
  return outputs;
}

}  // namespace opgrad
