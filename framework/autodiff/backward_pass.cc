#include "opgrad/framework/autodiff/backward_pass.h"

#include <algorithm>

#include "opgrad/framework/autodiff/op_gradient.h"
#include "opgrad/framework/graph/apply.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/shortcut.h"

namespace opgrad {
namespace {

// Ops that a body ran into and could not differentiate. The pass around it adds them to its own.
struct Obstacles : Error {
  explicit Obstacles(const std::vector<std::string>& list)
      : Error(StrCat("cannot differentiate through ", list.size() == 1 ? "" : "these ops:\n  ",
                     Join(list, "\n  "))),
        list(list) {}

  std::vector<std::string> list;
};

}  // namespace

void NameAsGradient(Graph& graph, VarId gradient, VarId var, std::string_view suffix) {
  graph.Rename(gradient, graph.UniqueName(StrCat(graph.vars[var].name, kGradSuffix, suffix)));
}

void MarkAsBackward(Graph& graph, size_t first_op, VarId var) {
  // Inside a definition, `var` may yet be pruned. The pass around it marks these ops.
  if (graph.in_definition()) return;
  for (size_t i = first_op; i < graph.ops.size(); ++i) graph.ops[i].gradient_of = var;
}

BackwardPass::BackwardPass(Graph& graph, Naming naming, size_t first_op)
    : graph_(graph),
      naming_(naming),
      first_op_(first_op),
      end_op_(graph.ops.size()),
      first_new_var_(static_cast<VarId>(graph.vars.size())) {}

Vars BackwardPass::Run(const std::vector<Seed>& seeds, const std::vector<VarId>& targets) {
  FindDependents(targets);
  for (const Seed& seed : seeds) {
    if (dependents_.contains(seed.output)) contributions_[seed.output].push_back(seed.gradient);
  }
  for (size_t index = end_op_; index-- > first_op_;) Differentiate(index);
  std::ranges::reverse(obstacles_);
  if (!obstacles_.empty()) throw Obstacles(obstacles_);

  Vars gradients;
  std::vector<VarId> keep;
  for (VarId target : targets) {
    const size_t first_added = graph_.ops.size();
    Var gradient = GradientOf(target);
    if (gradient && naming_ == kNameGradients && !Name(gradient, target)) {
      gradient = contributions_[target][0] = Apply(builtin::kIdentity, {gradient});
      Name(gradient, target);
    }
    MarkAdded(first_added, target);
    if (gradient) keep.push_back(gradient.id());
    gradients.push_back(gradient);
  }
  graph_.PruneFrom(end_op_, keep);
  return gradients;
}

std::optional<VarId> BackwardPass::Shortcut(const OpNode& op) const {
  return ShortcutSource(op, [&](VarId id) {
    return targets_.contains(id) || blocked_.contains(id) || graph_.vars[id].stop_gradient;
  });
}

void BackwardPass::FindDependents(const std::vector<VarId>& targets) {
  targets_.insert(targets.begin(), targets.end());
  const auto add = [&](VarId id) {
    const VarNode& var = graph_.vars[id];
    if (IsFloat(var.type.dtype) && !var.stop_gradient && !blocked_.contains(id)) {
      dependents_.insert(id);
    }
  };
  std::ranges::for_each(targets, add);
  for (size_t index = first_op_; index < end_op_; ++index) {
    const OpNode& op = graph_.ops[index];
    bool depends = false;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      depends |= !slot.Is(kNoGradient) && dependents_.contains(id);
    });
    if (const auto taken = Shortcut(op)) depends = dependents_.contains(*taken);
    if (depends && !op.def->not_differentiable) std::ranges::for_each(AllVars(op.outputs), add);
  }
}

void BackwardPass::Differentiate(size_t index) {
  const OpNode& op = graph_.ops[index];
  const std::vector<VarId> outputs = AllVars(op.outputs);
  const auto reached =
      std::ranges::find_if(outputs, [&](VarId id) { return contributions_.contains(id); });
  if (op.def->not_differentiable || reached == outputs.end()) return;
  const size_t first_added = graph_.ops.size();
  if (const auto taken = Shortcut(op)) {
    const Var gradient = GradientOf(op.outputs[0][0]);
    if (dependents_.contains(*taken)) contributions_[*taken].push_back(gradient);
    return MarkAdded(first_added, *reached);
  }
  WantedInputs wanted;
  bool any_wanted = false;
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    wanted.emplace_back();
    for (VarId id : op.inputs[slot]) {
      wanted.back().push_back(!op.def->inputs[slot].Is(kNoGradient) && dependents_.contains(id));
      any_wanted |= wanted.back().back();
    }
  }
  if (!any_wanted) return;

  const CallSite site(Program(graph_.shared_from_this()), op.at);
  std::vector<Vars> output_gradients;
  for (const std::vector<VarId>& slot : op.outputs) {
    output_gradients.emplace_back();
    for (VarId id : slot) output_gradients.back().push_back(GradientOf(id));
  }

  const auto place = [&] {
    return graph_.in_definition() ? "in " + op.def->type : ToString(graph_.OriginOf(index));
  };
  std::vector<Vars> gradients;
  try {
    const std::string obstacle = ObstacleToGradient(*op.def);
    if (!obstacle.empty()) throw Obstacles({obstacle});
    gradients = AppendGradOps(graph_, op, output_gradients, wanted);
  } catch (const Obstacles& obstacles) {
    // Carry on with stand-ins, so that one error names every such op.
    for (const std::string& item : obstacles.list)
      obstacles_.push_back(StrCat(place(), ": ", item));
    for (const std::vector<VarId>& slot : op.inputs) gradients.push_back(graph_.Handles(slot));
  } catch (...) {
    RethrowAt(graph_.in_definition() ? place() : "the gradient of " + place());
  }
  MarkAdded(first_added, *reached);
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    for (size_t i = 0; i < op.inputs[slot].size(); ++i) {
      if (wanted[slot][i] && gradients[slot][i]) {
        contributions_[op.inputs[slot][i]].push_back(gradients[slot][i]);
      }
    }
  }
}

// Forward mode keeps names, and its ops are no backward ops.
void BackwardPass::MarkAdded(size_t first_op, VarId var) {
  if (naming_ == kNameGradients) MarkAsBackward(graph_, first_op, var);
}

Var BackwardPass::GradientOf(VarId var) {
  const auto found = contributions_.find(var);
  if (found == contributions_.end()) return {};
  Vars& parts = found->second;
  if (parts.size() > 1) {
    for (size_t i = 0; i < parts.size(); ++i) Name(parts[i], var, StrCat("@part", i));
    parts = {Apply(builtin::kAddN, {parts})};
  }
  Name(parts[0], var);
  return parts[0];
}

// Returns whether `gradient` is named after `var`. One that passes through an op unchanged keeps
// the first name it got.
bool BackwardPass::Name(const Var& gradient, VarId var, std::string_view suffix) {
  if (naming_ == kKeepNames || gradient.id() < first_new_var_) return false;
  const auto [entry, fresh] = named_.try_emplace(gradient.id(), var);
  if (fresh) NameAsGradient(graph_, gradient.id(), var, suffix);
  return entry->second == var;
}

}  // namespace opgrad
