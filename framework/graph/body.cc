#include "opgrad/framework/graph/body.h"

#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/inference.h"
#include "opgrad/framework/graph/op_context.h"

namespace opgrad {
namespace {

thread_local int nesting = 0;

std::vector<Vars> SortByOutput(const OpInfo& op, const Vars& flat) {
  std::vector<Vars> slots;
  auto next = flat.begin();
  for (size_t count : OutputCounts(op, flat.size())) {
    slots.emplace_back(next, next + count);
    next += count;
  }
  return slots;
}

// A grad op's body returns gradients as a rule does, with an empty Var for zeros.
std::vector<Vars> SortGradients(const OpContext& grad, const Vars& flat) {
  const OpInfo forward = ForwardOf(grad);
  std::vector<Vars> by_input = SortByInput(forward, flat, kNoGradient), slots;
  for (size_t slot = 0; slot < by_input.size(); ++slot) {
    const SlotDef& input = forward.def().inputs[slot];
    if (input.Is(kNoGradient)) continue;
    Vars& gradients = slots.emplace_back(std::move(by_input[slot]));
    bool has_float = false;
    for (int i = 0; i < gradients.size(); ++i) {
      has_float |= IsFloat(forward.type(input.name, i).dtype);
      if (!gradients[i]) gradients[i] = Apply(builtin::kZerosLike, {grad.Input(input.name, i)});
    }
    if (!has_float) gradients.clear();
  }
  return slots;
}

}  // namespace

DefinitionScope::DefinitionScope(Graph& graph) : graph_(graph) {
  OPGRAD_REQUIRE(nesting < kMaxNesting, "bodies are nested more than ", kMaxNesting,
                 " deep. Does one use itself?");
  ++nesting;
  ++graph_.definition_depth;
}

DefinitionScope::~DefinitionScope() {
  --nesting;
  --graph_.definition_depth;
}

SlotVars InlineBody(const OpInfo& op, Graph& graph, const SlotVars& inputs) {
  const DefinitionScope scope(graph);
  const OpContext context(op, graph, inputs);
  const Vars flat = op.def().body(context);
  SlotVars outputs;
  for (const Vars& slot :
       op.def().forward != nullptr ? SortGradients(context, flat) : SortByOutput(op, flat)) {
    outputs.emplace_back();
    for (const Var& var : slot) {
      OPGRAD_REQUIRE(var && &var.graph() == &graph,
                     "its body must return Vars that it computed from its inputs.");
      outputs.back().push_back(var.id());
    }
  }
  return outputs;
}

ExpandedBody ExpandBody(const OpInfo& op) {
  const auto graph = std::make_shared<Graph>(Graph::kScratch);
  SlotVars inputs;
  for (const std::vector<Argument>& slot : op.input_arguments()) {
    inputs.emplace_back();
    for (const Argument& input : slot) {
      inputs.back().push_back(
          graph->AddVar({.name = input.name, .type = input.type, .value = input.value}));
    }
  }
  return {graph, InlineBody(op, *graph, inputs)};
}

std::vector<Vars> SortByInput(const OpInfo& op, const Vars& flat, SlotFlags skipped) {
  std::vector<Vars> slots;
  size_t next = 0;
  for (const SlotDef& slot : op.def().inputs) {
    Vars& vars = slots.emplace_back(op.Count(slot.name));
    if (slot.Is(skipped)) continue;
    for (size_t i = 0; i < vars.size() && next + i < flat.size(); ++i) vars[i] = flat[next + i];
    next += slot.Is(kDuplicable) ? vars.size() : 1;
  }
  OPGRAD_REQUIRE(flat.size() <= next, "it gave ", flat.size(), " gradients for ", next, " inputs.");
  return slots;
}

}  // namespace opgrad
