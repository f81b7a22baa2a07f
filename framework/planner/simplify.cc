#include "opgrad/framework/planner/simplify.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "opgrad/framework/graph/op_context.h"

namespace opgrad {
namespace {

// A larger constant costs less to compute inside a fused loop than to keep and read.
constexpr int64_t kLargestFolded = 256;

size_t Hash(const OpNode& op) {
  size_t hash = std::hash<const OpDef*>()(op.def);
  ForEachInput(op, [&](const SlotDef&, VarId id) { hash = hash * 1000003 + id; });
  for (const NamedAttribute& attr : op.attrs) hash = hash * 1000003 + attr.value.Hash();
  return hash;
}

// Other feeds are data, which changes with every run: planning for each value would never pay.
bool HoldsSizes(const TensorType& type) {
  return kIndices.contains(type.dtype) && type.shape.rank() <= 1 && type.shape.count() <= kMaxRank;
}

}  // namespace

Simplifier::Simplifier(Lowered& lowered, const Request& request, const Target& target)
    : lowered_(lowered),
      graph_(*lowered.graph),
      request_(request),
      target_(target),
      optimise_(target.backend != Backend::kReference) {}

const SlotVars* Simplifier::FindEqual(const OpNode& op, const std::vector<bool>& wanted) const {
  const auto [first, last] = emitted_.equal_range(Hash(op));
  for (const auto& [hash, other] : std::ranges::subrange(first, last)) {
    const OpNode& twin = graph_.ops[other.op];
    const auto covered = [](bool needed, bool there) { return there || !needed; };
    if (twin.def == op.def && twin.inputs == op.inputs && twin.attrs == op.attrs &&
        (other.wanted.empty() || std::ranges::equal(wanted, other.wanted, covered))) {
      return &twin.outputs;
    }
  }
  return nullptr;
}

SlotVars Simplifier::Emit(OpNode op, const std::vector<std::vector<TensorType>>& outputs,
                          const std::vector<bool>& wanted, Implementation implementation) {
  if (op.def->view) {
    const VarId input = op.inputs[0].at(0);
    const TensorType &from = graph_.vars[input].type, &to = outputs[0].at(0);
    if (from.shape.known() && to.shape.known()) {
      OPGRAD_REQUIRE(from.dtype == to.dtype && from.bytes() == to.bytes(), "a view of ", from,
                     " cannot be ", to, ".");
      if (optimise_ && from == to) return {{input}};
    }
  }
  const auto index = static_cast<int>(graph_.ops.size());
  const OpNode& added = graph_.Append(std::move(op), outputs);
  // Whether a composite is pure shows only in its body, which is still to be expanded.
  const bool may_be_impure = added.def->impure || (added.def->body && !implementation);
  if (implementation) lowered_.implementations.emplace(index, std::move(implementation));
  NoteAliases(added);
  if (!optimise_ || may_be_impure) return added.outputs;

  emitted_.emplace(Hash(added), Emitted{index, wanted});
  bool constant = CanEvaluate(added);
  ForEachInput(added, [&](const SlotDef& slot, VarId id) {
    constant &= !NeedsValue(slot, graph_.vars[id]) || graph_.vars[id].value;
  });
  for (VarId id : added.outputs | std::views::join) {
    const VarNode& var = graph_.vars[id];
    constant &= !var.value && var.type.shape.count() <= kLargestFolded;
  }
  if (constant) Fold(added);
  return added.outputs;
}

std::optional<SlotVars> Simplifier::Rewrite(const OpNode& op,
                                            const std::vector<std::vector<TensorType>>& outputs) {
  if (!optimise_) return std::nullopt;
  const size_t first = graph_.ops.size();
  const Vars results = op.def->rewrite(OpContext(graph_.Info(op), graph_, op.inputs));
  for (size_t index = first; index < graph_.ops.size(); ++index) {
    OpNode& added = graph_.ops[index];
    OPGRAD_REQUIRE(!added.def->body, "its rewrite adds ", added.def->type,
                   ", which is a composite.");
    added.origin = op.origin;
    NoteAliases(added);
  }
  SlotVars replaced(outputs.size());
  auto result = results.begin();
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    for (const TensorType& type : outputs[slot]) {
      if (result == results.end() || !*result || result->type() != type) return std::nullopt;
      replaced[slot].push_back(result++->id());
    }
  }
  return replaced;
}

void Simplifier::NoteAliases(const OpNode& op) {
  if (!(op.def->view || (optimise_ && op.def->windows)) || !CanEvaluate(op)) return;
  bool waits = false;
  ForEachInput(op, [&](const SlotDef& slot, VarId id) {
    waits |= slot.Is(kStatic) && !graph_.vars[id].value;
  });
  if (waits) return;
  const VarNode& input = graph_.vars[op.inputs[0][0]];
  const std::vector<VarId> outputs = AllVars(op.outputs);
  const std::vector<Window> windows = op.def->view
                                          ? std::vector{Window(graph_.vars[outputs[0]].type.shape)}
                                          : op.def->windows(graph_.Info(op));
  for (size_t i = 0; i < outputs.size(); ++i) {
    VarNode& output = graph_.vars[outputs[i]];
    Alias alias{op.inputs[0][0], Window(output.type.shape)};
    if (output.type.shape.count() > 0) {
      OPGRAD_REQUIRE(i < windows.size() && windows[i].shape == output.type.shape &&
                         windows[i].Within(input.type.shape.count()) &&
                         input.type.dtype == output.type.dtype,
                     "its window ", i, " does not fit its input and its result.");
      alias.window = windows[i];
      const auto composed = input.alias ? input.alias->window.Through(alias.window) : std::nullopt;
      if (composed) alias = {input.alias->base, *composed};
    }
    output.alias = std::make_shared<Alias>(alias);
  }
}

bool Simplifier::CanEvaluate(const OpNode& op) const {
  const auto known = [&](VarId id) { return graph_.vars[id].type.shape.known(); };
  return !op.def->impure && !op.def->body &&
         std::ranges::all_of(op.inputs | std::views::join, known) &&
         std::ranges::all_of(op.outputs | std::views::join, known);
}

void Simplifier::Fold(const OpNode& op) {
  const std::vector<Tensor> values = Evaluate(graph_.Info(op), target_);
  auto value = values.begin();
  for (VarId id : op.outputs | std::views::join) {
    graph_.vars[id].value = std::make_shared<Tensor>(*value++);
  }
}

const Tensor* Simplifier::FeedOf(VarId var) const {
  const auto feed = std::ranges::find(lowered_.feeds, var);
  return feed == lowered_.feeds.end() ? nullptr : &request_.values[feed - lowered_.feeds.begin()];
}

bool Simplifier::Resolve(VarId var) {
  std::set<int> ops;
  std::vector<VarId> feeds, pending = {var};
  while (!pending.empty()) {
    const VarId id = pending.back();
    pending.pop_back();
    const VarNode& node = graph_.vars[id];
    if (node.value) continue;
    if (node.kind == VarNode::kInput && FeedOf(id) && (id == var || HoldsSizes(node.type))) {
      feeds.push_back(id);
    } else if (node.producer < 0 || unresolvable_.contains(id) ||
               !CanEvaluate(graph_.ops[node.producer])) {
      unresolvable_.insert(var);
      return false;
    } else if (ops.insert(node.producer).second) {
      ForEachInput(graph_.ops[node.producer], [&](const SlotDef& slot, VarId input) {
        if (!slot.Is(kShapeOnly)) pending.push_back(input);
      });
    }
  }
  for (VarId id : feeds) graph_.vars[id].value = std::make_shared<Tensor>(FeedOf(id)->Clone());
  for (int index : ops) {
    try {
      Fold(graph_.ops[index]);
    } catch (...) {
      RethrowAt(StrCat("its size comes from ", PlaceOf(graph_.ops[index])));
    }
  }
  return true;
}

}  // namespace opgrad
