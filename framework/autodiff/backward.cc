#include "opgrad/framework/autodiff/backward.h"

#include "opgrad/framework/autodiff/backward_pass.h"
#include "opgrad/framework/autodiff/op_gradient.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/inference.h"
#include "opgrad/framework/graph/op_context.h"

namespace opgrad {
namespace {

Vars VarsOf(const Operands& outputs) {
  OPGRAD_REQUIRE(!outputs.list().empty(), "there is no output to differentiate.");
  Vars vars;
  for (const Operand& output : outputs.list()) vars.push_back(output.var());
  return vars;
}

VarId IdIn(const Graph& graph, const Var& var) {
  OPGRAD_REQUIRE(&var.graph() == &graph, Quoted(var.name()), " belongs to another program.");
  return var.id();
}

std::vector<VarId> FloatIds(const Graph& graph, const Vars& vars) {
  std::vector<VarId> ids;
  for (const Var& var : vars) {
    OPGRAD_REQUIRE(IsFloat(var.dtype()), Quoted(var.name()), " is ", var.dtype(),
                   ", and only floats have derivatives.");
    ids.push_back(IdIn(graph, var));
  }
  return ids;
}

// `given`, checked to have the type of `var`, or at run time to stretch to it.
Var Matching(const Var& given, const Var& var, std::string_view role) {
  IdIn(var.graph(), given);
  OPGRAD_REQUIRE(given.dtype() == var.dtype() && Compatible(given.shape(), var.shape()),
                 Quoted(var.name()), " is ", var.type(), ", but its ", role, " ",
                 Quoted(given.name()), " is ", given.type(), ".");
  if (given.shape().known() && var.shape().known()) return given;
  return Apply(builtin::kBroadcastLike, {given, var});
}

Var One(const Var& output) {
  OPGRAD_REQUIRE(output.shape().count() == 1, Quoted(output.name()), " is ", output.shape(),
                 ", not a scalar. Sum it, or give its gradient in grad_outputs.");
  return output.program().Constant(Tensor::Full(output.shape(), 1), output.dtype());
}

std::vector<VarId> IdsOf(const Vars& vars) {
  std::vector<VarId> ids;
  for (const Var& var : vars) {
    if (var) ids.push_back(var.id());
  }
  return ids;
}

}  // namespace

Vars Grad(const Operands& outputs, const Vars& inputs, const GradOptions& options) {
  const Vars results = VarsOf(outputs);
  Graph& graph = results[0].graph();
  Graph::Transaction transaction(graph);
  const size_t first_op = graph.ops.size();
  const Vars& given = options.grad_outputs;
  OPGRAD_REQUIRE(given.empty() || given.size() == results.size(), "there are ", results.size(),
                 " outputs, but ", given.size(), " grad_outputs.");

  BackwardPass pass(graph, BackwardPass::kNameGradients);
  for (const Var& var : options.no_grad_set) pass.Block(IdIn(graph, var));
  std::vector<Seed> seeds;
  for (VarId id : FloatIds(graph, results)) {
    const CallSite site(outputs.list()[0]);
    const Var output = graph.Handle(id), seed = given.empty() ? Var() : given[seeds.size()];
    const size_t first_added = graph.ops.size();
    seeds.push_back({id, seed ? Matching(seed, output, "gradient") : One(output)});
    MarkAsBackward(graph, first_added, id);
  }
  Vars gradients = pass.Run(seeds, FloatIds(graph, inputs));
  for (size_t i = 0; i < inputs.size() && options.zeros_if_unused; ++i) {
    if (gradients[i]) continue;
    gradients[i] = Apply(builtin::kZerosLike, {inputs[i]});
    NameAsGradient(graph, gradients[i].id(), inputs[i].id());
    MarkAsBackward(graph, graph.ops.size() - 1, inputs[i].id());
  }
  graph.PruneFrom(first_op, IdsOf(gradients));
  transaction.Commit();
  return gradients;
}

// The reverse pass maps a seed u to J^T u. That is linear in u, so its own reverse pass, seeded
// with the tangents, gives J t whatever u is; and pruning then drops the first pass.
Vars Jvp(const Operands& outputs, const Vars& inputs, const Vars& tangents) {
  const Vars results = VarsOf(outputs);
  Graph& graph = results[0].graph();
  Graph::Transaction transaction(graph);
  const CallSite site(outputs.list()[0]);
  const size_t first_op = graph.ops.size();
  OPGRAD_REQUIRE(tangents.size() == inputs.size(), "there are ", inputs.size(), " inputs, but ",
                 tangents.size(), " tangents.");

  Vars stand_ins;
  std::vector<Seed> seeds, tangent_seeds;
  for (VarId id : FloatIds(graph, results)) {
    seeds.push_back({id, stand_ins.emplace_back(Apply(builtin::kZerosLike, {graph.Handle(id)}))});
  }
  const Vars pulled =
      BackwardPass(graph, BackwardPass::kKeepNames).Run(seeds, FloatIds(graph, inputs));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Var tangent = Matching(tangents[i], inputs[i], "tangent");
    if (pulled[i]) tangent_seeds.push_back({pulled[i].id(), tangent});
  }
  Vars changes =
      BackwardPass(graph, BackwardPass::kKeepNames, first_op).Run(tangent_seeds, IdsOf(stand_ins));
  for (size_t i = 0; i < changes.size(); ++i) {
    if (!changes[i]) changes[i] = stand_ins[i];
  }
  graph.PruneFrom(first_op, IdsOf(changes));
  transaction.Commit();
  return changes;
}

Vars GradientOfBody(const OpContext& grad) {
  const OpDef* def = grad.def().forward;
  OPGRAD_REQUIRE(def != nullptr && def->body,
                 "GradientOfBody is for the grad op of an operator that has a body.");
  SlotVars inputs;
  WantedInputs wanted;
  for (const SlotDef& slot : def->inputs) {
    OPGRAD_REQUIRE(!slot.Is(kNotInGradient), "GradientOfBody needs every input, but ", slot.name,
                   " is kNotInGradient.");
    inputs.push_back(IdsOf(grad.Inputs(slot.name)));
    wanted.emplace_back(inputs.back().size(), !slot.Is(kNoGradient));
  }
  std::vector<Vars> output_gradients;
  for (const SlotDef& slot : def->outputs) {
    output_gradients.push_back(
        slot.Is(kIntermediate) ? Vars() : grad.Inputs(StrCat(slot.name, kGradSuffix)));
  }
  const std::vector<Vars> gradients =
      DifferentiateBody(grad.program().graph(), ForwardOf(grad), inputs, output_gradients, wanted);
  Vars flat;
  for (size_t slot = 0; slot < gradients.size(); ++slot) {
    if (def->inputs[slot].Is(kNoGradient)) continue;
    flat.insert(flat.end(), gradients[slot].begin(), gradients[slot].end());
    if (gradients[slot].empty() && !def->inputs[slot].Is(kDuplicable)) flat.emplace_back();
  }
  return flat;
}

}  // namespace opgrad
