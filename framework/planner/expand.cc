#include <algorithm>
#include <ranges>

#include "opgrad/framework/graph/body.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/inference.h"
#include "opgrad/framework/graph/shortcut.h"
#include "opgrad/framework/planner/layout.h"
#include "opgrad/framework/planner/simplify.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad {
namespace {

using SlotTypes = std::vector<std::vector<TensorType>>;

constexpr VarId kUnmapped = -1;

bool AllKnown(const SlotTypes& types) {
  return std::ranges::all_of(types | std::views::join,
                             [](const TensorType& type) { return type.shape.known(); });
}

[[noreturn]] void FailOnMissingFeed(const VarNode& input, bool updating) {
  Fail("the input ", Quoted(input.name), " (", input.type, ") is needed, but was not fed.",
       updating ? " If only the updates need it, select none, or run the program's ForInference()."
                : "");
}

// A graph being copied into the lowered one: the user's, or a body.
struct Source {
  explicit Source(const Graph& graph) : graph(graph), map(graph.vars.size(), kUnmapped) {}

  std::optional<VarId> Shortcut(const OpNode& op) const {
    return ShortcutSource(op, [&](VarId id) { return fed.contains(id); });
  }

  const Graph& graph;
  std::vector<VarId> map;  // To lowered variables.
  std::unordered_set<VarId> fed;
};

class Expander {
 public:
  Expander(const Request& request, const Target& target)
      : request_(request), target_(target), simplifier_(lowered_, request, target) {}

  Lowered Run(const Graph& graph) {
    Source source(graph);
    for (size_t i = 0; i < request_.feeds.size(); ++i) {
      Feed(source, request_.feeds[i], request_.values[i].type());
    }
    std::vector<VarId> roots = request_.fetches;
    for (const Update& update : request_.updates) roots.push_back(update.value);
    Inline(source, roots, nullptr);

    for (VarId fetch : request_.fetches) lowered_.fetches.push_back(Map(source, fetch));
    for (const Update& update : request_.updates) {
      lowered_.updates.push_back(
          {update.name, State(graph.vars[update.state]), Map(source, update.value)});
    }
    const std::vector<bool> live = lowered_.LiveVars();
    for (VarId id : unfed_) {
      if (live[id]) FailOnMissingFeed(out().vars[id], !request_.updates.empty());
    }
    return std::move(lowered_);
  }

 private:
  Graph& out() const { return *lowered_.graph; }

  void Feed(Source& source, VarId id, const TensorType& fed) {
    const VarNode& var = source.graph.vars[id];
    OPGRAD_REQUIRE(source.map[id] == kUnmapped, Quoted(var.name), " is fed twice.");
    OPGRAD_REQUIRE(fed.dtype == var.type.dtype && Compatible(fed.shape, var.type.shape),
                   Quoted(var.name), " is ", var.type, ", but was fed ", fed, ".");
    source.fed.insert(id);
    lowered_.feeds.push_back(source.map[id] = out().AddVar({.name = var.name, .type = fed}));
  }

  VarId State(const VarNode& state) {
    const auto [entry, fresh] = states_.try_emplace(state.name);
    if (fresh) entry->second = out().AddVar(state);
    return entry->second;
  }

  // A variable that no copied op has written is a constant or state, or else has only its type.
  VarId Map(Source& source, VarId id) {
    VarId& mapped = source.map[id];
    if (mapped != kUnmapped) return mapped;
    const VarNode& var = source.graph.vars[id];
    if (var.kind == VarNode::kState) return mapped = State(var);
    if (!var.value) return mapped = unfed_.emplace_back(out().AddVar({var.name, var.type}));
    const Attribute value(Attribute::Values{.type = AttrType::kTensor, .tensor = var.value});
    const OpNode op{.def = &GetOp(builtin::kConstant), .attrs = {{"value", value}}};
    const SlotVars* equal = simplifier_.FindEqual(op, {});
    return mapped = (equal != nullptr ? *equal : simplifier_.Emit(op, {{var.type}}))[0][0];
  }

  // The variables that an op must be copied for. A shape that is not known yet needs its op too.
  std::vector<bool> FindNeeded(const Source& source, const std::vector<VarId>& roots) const {
    const Graph& graph = source.graph;
    std::vector<bool> needed(graph.vars.size());
    const auto need = [&](VarId id) {
      const VarNode& var = graph.vars[id];
      if (source.map[id] != kUnmapped || var.value) return;
      if (var.kind == VarNode::kInput && !var.type.shape.known()) {
        FailOnMissingFeed(var, !request_.updates.empty());
      }
      needed[id] = true;
    };
    std::ranges::for_each(roots, need);
    for (const OpNode& op : std::views::reverse(graph.ops)) {
      if (!AnyOutput(op, needed)) continue;
      if (const auto taken = source.Shortcut(op)) {
        need(*taken);
        continue;
      }
      ForEachInput(op, [&](const SlotDef& slot, VarId id) {
        if (NeedsValue(slot, graph.vars[id])) need(id);
      });
    }
    return needed;
  }

  // `origin` is null for the user's graph, whose ops are their own origin.
  void Inline(Source& source, const std::vector<VarId>& roots, const Origin* origin) {
    const std::vector<bool> needed = FindNeeded(source, roots);
    for (size_t index = 0; index < source.graph.ops.size(); ++index) {
      const OpNode& op = source.graph.ops[index];
      if (!AnyOutput(op, needed)) continue;
      if (const auto taken = source.Shortcut(op)) {
        Connect(source, op.outputs[0][0], Map(source, *taken));
        continue;
      }
      OpNode copy{.def = op.def, .attrs = op.attrs, .inputs = op.inputs};
      copy.origin = origin != nullptr ? *origin : source.graph.OriginOf(index);
      for (VarId& id : copy.inputs | std::views::join) id = Map(source, id);
      const std::vector<VarId> outputs = AllVars(op.outputs);
      std::vector<bool> wanted;
      for (VarId id : outputs) wanted.push_back(needed[id]);
      try {
        const std::vector<VarId> lowered = AllVars(Lower(copy, wanted));
        OPGRAD_REQUIRE(lowered.size() == outputs.size(),
                       "its number of outputs changed once sizes were known.");
        for (size_t i = 0; i < outputs.size(); ++i) {
          if (wanted[i]) Connect(source, outputs[i], lowered[i]);
        }
      } catch (...) {
        RethrowAt(origin != nullptr ? "in " + op.def->type : PlaceOf(copy));
      }
    }
  }

  void Connect(Source& source, VarId id, VarId lowered) {
    const VarNode& declared = source.graph.vars[id];
    VarNode& actual = out().vars[lowered];
    OPGRAD_REQUIRE(actual.type.dtype == declared.type.dtype &&
                       Compatible(actual.type.shape, declared.type.shape),
                   "its result was inferred to be ", declared.type, ", but turns out to be ",
                   actual.type, ".");
    if (actual.kind == VarNode::kComputed && !declared.name.empty()) actual.name = declared.name;
    source.map[id] = lowered;
  }

  // Whether every size that the op needs is known.
  bool IsReady(const OpNode& op) {
    bool ready = true;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      ready &= out().vars[id].type.shape.known() && (!slot.Is(kStatic) || simplifier_.Resolve(id));
    });
    return ready;
  }

  SlotVars Lower(const OpNode& op, const std::vector<bool>& wanted, bool may_transpose = true) {
    if (const SlotVars* equal = simplifier_.FindEqual(op, wanted)) return *equal;
    const bool ready = IsReady(op);
    const OpInfo info = out().Info(op);
    const OpDef& def = *op.def;
    if (def.rewrite && ready) {
      if (auto rewritten = simplifier_.Rewrite(op, InferOutputs(info))) return *rewritten;
    }
    if (may_transpose && ready && target_.backend != Backend::kReference) {
      const auto lower = [this](const OpNode& other, const auto& its) {
        return Lower(other, its, false);
      };
      if (auto outputs = LowerTransposed(out(), op, info, wanted, lower)) return *outputs;
    }
    if (!def.body || !ready) {
      const SlotTypes outputs = InferOutputs(info);
      OPGRAD_REQUIRE(!ready || AllKnown(outputs), "its shape rule leaves a size unknown. A size ",
                     "that depends on data must come in through a static input.");
      return simplifier_.Emit(op, outputs);
    }
    const bool has_kernel = target_.backend != Backend::kReference && HasKernels(def);
    if (!has_kernel && !def.shape_rule && def.forward == nullptr)
      return LowerBody(op, info, wanted);

    const SlotTypes outputs = InferOutputs(info);
    if (has_kernel && AllKnown(outputs)) {
      if (Implementation kernel = Implement(info.WithOutputs(outputs), wanted, target_)) {
        return simplifier_.Emit(op, outputs, wanted, std::move(kernel));
      }
    }
    SlotVars lowered = LowerBody(op, info, wanted);
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      for (size_t i = 0; i < std::min(outputs[slot].size(), lowered[slot].size()); ++i) {
        if (lowered[slot][i] == kUnmapped) continue;
        const Shape& shape = out().vars[lowered[slot][i]].type.shape;
        OPGRAD_REQUIRE(Compatible(shape, outputs[slot][i].shape), def.outputs[slot].name,
                       " should be ", outputs[slot][i].shape, ", but the body gives ", shape, ".");
      }
    }
    return lowered;
  }

  // Outputs that are not wanted come back as kUnmapped.
  SlotVars LowerBody(const OpNode& op, const OpInfo& info, const std::vector<bool>& wanted) {
    const DefinitionScope nesting(out());
    ExpandedBody body = ExpandBody(info);
    Source source(*body.graph);
    std::ranges::copy(AllVars(op.inputs), source.map.begin());
    const std::vector<VarId> outputs = AllVars(body.outputs);
    OPGRAD_REQUIRE(outputs.size() == wanted.size(), "its body gives ", outputs.size(),
                   " outputs where ", wanted.size(), " are expected.");
    std::vector<VarId> roots;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (wanted[i]) roots.push_back(outputs[i]);
    }
    Inline(source, roots, &op.origin);
    auto is_wanted = wanted.begin();
    for (VarId& id : body.outputs | std::views::join)
      id = *is_wanted++ ? Map(source, id) : kUnmapped;
    return body.outputs;
  }

  const Request& request_;
  const Target& target_;
  Lowered lowered_{.graph = std::make_shared<Graph>(Graph::kScratch)};
  Simplifier simplifier_;
  std::unordered_map<std::string, VarId> states_;
  std::vector<VarId> unfed_;
};

}  // namespace

Lowered Expand(const Graph& graph, const Request& request, const Target& target) {
  return Expander(request, target).Run(graph);
}

}  // namespace opgrad
