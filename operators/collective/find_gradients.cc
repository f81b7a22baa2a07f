#include "opgrad/operators/collective/find_gradients.h"

#include <algorithm>
#include <optional>

#include "opgrad/operators/collective/dependence.h"

namespace opgrad {
namespace {

// "w" for "w@GRAD" and for "w@GRAD@2".
std::optional<std::string_view> GradientOf(std::string_view name) {
  const size_t at = name.rfind(kGradSuffix);
  if (at == std::string_view::npos) return std::nullopt;
  const std::string_view rest = name.substr(at + kGradSuffix.size());
  if (rest.find_first_not_of("@0123456789") != std::string_view::npos) return std::nullopt;
  return name.substr(0, at);
}

std::vector<TrainingPass> FindSeeds(const Graph& graph) {
  std::vector<TrainingPass> passes;
  std::vector<VarId> losses;
  for (VarId id = 0; id < graph.vars.size(); ++id) {
    const VarNode& var = graph.vars[id];
    if (!var.value || !GradientOf(var.name)) continue;
    const VarId loss = graph.ops[var.producer].gradient_of;
    if (loss < 0) continue;
    passes.push_back({loss, id});
    losses.push_back(loss);
  }
  const Marks in_a_loss = Ancestors(graph, losses);
  std::erase_if(passes, [&](const TrainingPass& pass) { return in_a_loss[pass.seed]; });
  return passes;
}

Marks ParameterGradients(const Graph& graph, const Marks& backward) {
  Marks gradients(graph.vars.size());
  for (VarId id = 0; id < graph.vars.size(); ++id) {
    const auto of = backward[id] ? GradientOf(graph.vars[id].name) : std::nullopt;
    const VarId parameter = of ? graph.Find(*of) : -1;
    gradients[id] = parameter >= 0 && graph.vars[parameter].kind == VarNode::kState;
  }
  return gradients;
}

std::vector<VarId> Marked(const Marks& marks) {
  std::vector<VarId> ids;
  for (VarId id = 0; id < marks.size(); ++id) {
    if (marks[id]) ids.push_back(id);
  }
  return ids;
}

// FindSparseRows goes round a gradient, and flattens the inputs of its scatter_adds instead.
Marks FlattenedRows(const Graph& graph, const Marks& backward, const Marks& gradients) {
  const Marks in_a_gradient = Ancestors(graph, Marked(gradients));
  Marks scattered(graph.vars.size()), flattened(graph.vars.size());
  for (const OpNode& op : graph.ops) {
    const std::string& type = op.def->type;
    if (type == "scatter_add" && AnyOutput(op, backward) && AnyOutput(op, in_a_gradient)) {
      scattered[op.inputs[1][0]] = scattered[op.inputs[2][0]] = true;
    } else if (type == "reshape" && scattered[op.inputs[0][0]] && !AnyOutput(op, in_a_gradient)) {
      flattened[op.outputs[0][0]] = true;
    }
  }
  return flattened;
}

}  // namespace

std::vector<TrainingPass> FindTrainingPasses(const Program& program) {
  Graph& graph = program.graph();
  std::vector<VarId> new_values;
  for (const Update& update : graph.updates) new_values.push_back(update.value);

  std::vector<TrainingPass> passes = FindSeeds(graph);
  Marks taken(graph.vars.size());
  for (TrainingPass& pass : passes) {
    const Marks backward = Descendants(graph, {graph.Handle(pass.seed)});
    const Marks gradients = ParameterGradients(graph, backward);
    Marks barrier = FlattenedRows(graph, backward, gradients);
    for (VarId id : Marked(gradients)) barrier[id] = true;
    const Marks read = Ancestors(graph, new_values, barrier);
    if (std::ranges::none_of(Marked(barrier), [&](VarId id) { return read[id]; })) pass.seed = -1;
    for (VarId id : Marked(barrier)) {
      if (!read[id] || taken[id]) continue;
      taken[id] = true;
      (gradients[id] ? pass.dense : pass.sparse).push_back(id);
    }
  }
  std::erase_if(passes, [](const TrainingPass& pass) { return pass.seed < 0; });
  return passes;
}

}  // namespace opgrad
