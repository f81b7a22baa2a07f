#include "opgrad/framework/autodiff/op_gradient.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "opgrad/framework/autodiff/backward_pass.h"
#include "opgrad/framework/graph/body.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/op_context.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad {
namespace {

const OpDef* FindGradOp(const OpDef& def) {
  const OpDef* grad = FindOp(StrCat(def.type, kGradOpSuffix));
  return grad != nullptr && grad->forward == &def ? grad : nullptr;
}

// Whether broadcasting may stretch `input`. A size of -1 may turn out to be 1.
bool MayBeStretched(const Graph& graph, const OpNode& op, VarId input, const Shape& gradient) {
  const Shape& shape = graph.vars[input].type.shape;
  if (shape.rank() != gradient.rank()) return true;
  for (int back = 1; back <= shape.rank(); ++back) {
    if (shape[-back] != kUnknown) {
      if (shape[-back] == 1 && gradient[-back] != 1) return true;
      continue;
    }
    // The result's size may come from an attribute, as broadcast_to's does.
    const Shape& result = graph.vars[op.outputs[0][0]].type.shape;
    bool stretches = !op.def->elementwise || result[-back] > 1 || result[-back] == 0;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      const Shape& other = graph.vars[id].type.shape;
      stretches |= slot.Is(kStatic) || (id != input && other.rank() >= back && other[-back] != 1);
    });
    if (stretches) return true;
  }
  return false;
}

std::vector<Vars> ApplyRule(Graph& graph, const OpNode& op, const std::vector<Vars>& gradients,
                            const WantedInputs& wanted) {
  const DefinitionScope scope(graph);
  std::vector<Vars> outputs;
  for (const std::vector<VarId>& slot : op.outputs) outputs.push_back(graph.Handles(slot));
  const GradContext context({graph.Info(op), graph, op.inputs}, outputs, gradients, wanted);
  std::vector<Vars> results = SortByInput(context, op.def->gradient(context), kPlainSlot);
  for (size_t slot = 0; slot < results.size(); ++slot) {
    for (int i = 0; i < results[slot].size(); ++i) {
      Var& gradient = results[slot][i];
      if (!wanted[slot][i]) gradient = {};
      if (!gradient) continue;
      const Var input = graph.Handle(op.inputs[slot][i]);
      const std::string& name = op.def->inputs[slot].name;
      OPGRAD_REQUIRE(&gradient.graph() == &graph, "the rule returned a Var of another program.");
      OPGRAD_REQUIRE(gradient.dtype() == input.dtype(), name, " is ", input.dtype(),
                     ", but the rule gives it a gradient of ", gradient.dtype(), ".");
      if (op.def->broadcasts && MayBeStretched(graph, op, input.id(), gradient.shape())) {
        gradient = Apply(builtin::kSumToLike, {gradient, input});
      }
      OPGRAD_REQUIRE(Compatible(gradient.shape(), input.shape()), context.Describe(name, i),
                     ", but the rule gives it a gradient of shape ", gradient.shape(), ".");
    }
  }
  return results;
}

// Follows the order of slots that the registry derives for a grad op.
SlotVars GradOpInputs(Graph& graph, const OpNode& op, const std::vector<Vars>& gradients) {
  SlotVars inputs = op.inputs;
  const std::vector<SlotDef>& outputs = op.def->outputs;
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    if (!outputs[slot].Is(kNotInGradient)) inputs.push_back(op.outputs[slot]);
  }
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    if (outputs[slot].Is(kIntermediate)) {
      OPGRAD_REQUIRE(std::ranges::none_of(gradients[slot], &Var::operator bool), "the output ",
                     outputs[slot].name, " is intermediate, so it cannot be differentiated.");
      continue;
    }
    inputs.emplace_back();
    for (size_t i = 0; i < op.outputs[slot].size(); ++i) {
      const Var output = graph.Handle(op.outputs[slot][i]);
      const Var& gradient = gradients[slot][i];
      if (!IsFloat(output.dtype())) continue;
      inputs.back().push_back(gradient ? gradient.id() : Apply(builtin::kZerosLike, {output}).id());
    }
  }
  return inputs;
}

std::vector<Vars> ApplyGradOp(Graph& graph, const OpNode& op, const OpDef& grad_def,
                              const std::vector<Vars>& gradients, const WantedInputs& wanted) {
  const OpNode& grad = graph.AddOp(grad_def, op.attrs, GradOpInputs(graph, op, gradients));
  std::vector<Vars> results;
  auto written = grad.outputs.begin();
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    results.emplace_back(op.inputs[slot].size());
    if (op.def->inputs[slot].Is(kNoGradient)) continue;
    const bool any_wanted = std::ranges::count(wanted[slot], true) > 0;
    for (size_t i = 0; i < written->size(); ++i) {
      const VarId id = (*written)[i];
      if (wanted[slot][i]) {
        results[slot][i] = graph.Handle(id);
      } else if (any_wanted) {
        NameAsGradient(graph, id, op.inputs[slot][i]);
      } else {
        graph.Unname(id);
      }
    }
    ++written;
  }
  return results;
}

// From a stand-in to the variable that it stands for.
using StandIns = std::unordered_map<VarId, VarId>;

// A body must see its inputs as it does at planning: as separate variables without marks, of which
// none is computed from another. Otherwise a gradient that it takes, or that is taken of it, would
// mix up its slots.
StandIns ReplaceByStandIns(Graph& graph, SlotVars& inputs) {
  StandIns originals;
  for (VarId& id : inputs | std::views::join) {
    if (!IsFloat(graph.vars[id].type.dtype)) continue;
    const VarId stand_in = Apply(builtin::kIdentity, {graph.Handle(id)}).id();
    graph.vars[stand_in].value = graph.vars[id].value;
    originals[stand_in] = std::exchange(id, stand_in);
  }
  return originals;
}

// Leaves the stand-ins unread, for pruning, except those that the body has marked.
void RestoreOriginals(Graph& graph, size_t first_op, const StandIns& originals) {
  for (size_t index = first_op; index < graph.ops.size(); ++index) {
    for (VarId& id : graph.ops[index].inputs | std::views::join) {
      const auto original = originals.find(id);
      if (original != originals.end() && !graph.vars[id].stop_gradient) id = original->second;
    }
  }
}

}  // namespace

std::string ObstacleToGradient(const OpDef& def) {
  if (def.gradient || def.body || FindGradOp(def) != nullptr) return "";
  if (def.forward == nullptr) {
    return StrCat("it has no gradient. Give it a Gradient rule or a ", def.type, kGradOpSuffix,
                  " operator, or mark it NotDifferentiable.");
  }
  return StrCat(def.forward->type, " is first order only, because ", def.type,
                " has only a kernel. Give that a Body or a Gradient rule.");
}

std::vector<Vars> AppendGradOps(Graph& graph, const OpNode& op,
                                const std::vector<Vars>& output_gradients,
                                const WantedInputs& wanted) {
  if (op.def->gradient) return ApplyRule(graph, op, output_gradients, wanted);
  if (const OpDef* grad = FindGradOp(*op.def)) {
    return ApplyGradOp(graph, op, *grad, output_gradients, wanted);
  }
  return DifferentiateBody(graph, graph.Info(op), op.inputs, output_gradients, wanted);
}

std::vector<Vars> DifferentiateBody(Graph& graph, const OpInfo& op, SlotVars inputs,
                                    const std::vector<Vars>& output_gradients,
                                    const WantedInputs& wanted) {
  const DefinitionScope scope(graph);
  const StandIns originals = ReplaceByStandIns(graph, inputs);
  std::vector<VarId> targets;
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    for (size_t i = 0; i < inputs[slot].size(); ++i) {
      if (wanted[slot][i]) targets.push_back(inputs[slot][i]);
    }
  }

  const size_t first_op = graph.ops.size();
  const SlotVars outputs = InlineBody(op, graph, inputs);
  std::vector<Seed> seeds;
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    for (size_t i = 0; i < std::min(outputs[slot].size(), output_gradients[slot].size()); ++i) {
      if (output_gradients[slot][i]) seeds.push_back({outputs[slot][i], output_gradients[slot][i]});
    }
  }
  const Vars flat = BackwardPass(graph, BackwardPass::kKeepNames, first_op).Run(seeds, targets);
  RestoreOriginals(graph, first_op, originals);

  std::vector<Vars> results;
  auto next = flat.begin();
  for (const std::vector<bool>& slot : wanted) {
    results.emplace_back();
    for (bool is_wanted : slot) results.back().push_back(is_wanted ? *next++ : Var());
  }
  return results;
}

}  // namespace opgrad
