#include "opgrad/framework/planner/layout.h"

#include <algorithm>
#include <numeric>
#include <ranges>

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

// An elementwise op works in the order in which most of its whole inputs lie. Feeds and state count
// for more, since a result that is compared with them or replaces them would have to be moved back.
std::optional<Choice> CommonOrder(Graph& graph, const OpNode& op) {
  Order order;
  Shape shape;
  // Sizes go by axis, also where an attribute holds them in place of their slot.
  bool fits = std::ranges::none_of(op.def->inputs, [](const SlotDef& s) { return s.Is(kStatic); });
  ForEachInput(op, [&](const SlotDef&, VarId id) {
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
  return votes < 0 ? std::nullopt : std::optional(Choice{order, op.attrs});
}

}  // namespace

std::optional<SlotVars> LowerTransposed(Graph& graph, const OpNode& op, const OpInfo& info,
                                        const std::vector<bool>& wanted, const LowerOp& lower) {
  const OpDef& def = *op.def;
  std::optional<Choice> choice;
  if (def.channels_last != nullptr) {
    choice = ChannelsLast(graph, op, info);
  } else if (def.elementwise && def.broadcasts && def.windows == nullptr) {
    // A window moves nothing, and an attribute may hold its shape, which would not be transposed.
    choice = CommonOrder(graph, op);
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
    if (def.channels_last != nullptr && !IsImages(def, def.inputs[slot])) continue;
    for (VarId& id : moved.inputs[slot]) {
      std::vector<int64_t> sizes = graph.vars[id].type.shape.vector();
      if (sizes.empty()) continue;
      if (sizes.size() < order.size()) {
        sizes.insert(sizes.begin(), order.size() - sizes.size(), 1);
        id = apply(builtin::kReshape, id, {{"shape", sizes}});
      }
      id = apply(builtin::kTranspose, id, {{"axes", order}});
    }
  }
  SlotVars outputs = lower(moved, wanted);

  Order inverse(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) inverse[order[axis]] = axis;
  auto is_wanted = wanted.begin();
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const bool moves = def.channels_last == nullptr || IsImages(def, def.outputs[slot]);
    for (VarId& id : outputs[slot]) {
      if (*is_wanted++ && moves) id = apply(builtin::kTranspose, id, {{"axes", inverse}});
    }
  }
  return outputs;
}

}  // namespace opgrad
