#include "opgrad/framework/autodiff/grad_op_builder.h"

#include "opgrad/framework/autodiff/backward_pass.h"

namespace opgrad {

std::vector<OpDesc> BuildGradOps(const OpDesc& forward, const Program& program,
                                 const std::set<std::string>& no_grad_set) {
  // A program of this one op, so that the names come out the same whatever else `program` holds.
  const Program alone;
  Graph& graph = alone.graph();
  std::vector<VarId> targets;
  auto slots = forward.inputs();
  slots.MergeFrom(forward.withheld());
  for (const OpDesc::Slot& slot : slots) {
    for (const std::string& name : slot.arguments()) {
      if (alone.Has(name)) continue;
      VarNode input = program.graph().vars[program.var(name).id()];
      input.kind = VarNode::kInput;
      input.producer = -1;
      input.stop_gradient |= no_grad_set.contains(name);
      targets.push_back(graph.AddVar(input));
    }
  }
  AppendOp(alone, forward, {});
  OPGRAD_REQUIRE(graph.ops.size() == 1, forward.type(), " is random, so its backward ops need the ",
                 "Key that it drew with. Give it one.");

  std::vector<Seed> seeds;
  const OpNode& op = graph.ops.back();
  for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
    for (VarId id : op.outputs[slot]) {
      const VarNode& output = graph.vars[id];
      if (output.name.empty() || op.def->outputs[slot].Is(kIntermediate)) continue;
      const std::string name = StrCat(output.name, kGradSuffix);
      seeds.push_back({id, alone.Input(name, output.type.shape, output.type.dtype)});
    }
  }
  const auto first_new = static_cast<VarId>(graph.vars.size());
  const std::string stem = seeds.empty() ? "" : seeds[0].gradient.name();
  std::vector<bool> unnamed;
  for (VarId id = 0; id < first_new; ++id) unnamed.push_back(graph.vars[id].name.empty());

  BackwardPass(graph, BackwardPass::kNameGradients).Run(seeds, targets);

  // Temporaries are named after an output, which keeps them apart from those of any other op.
  for (VarId id = 0; id < graph.vars.size(); ++id) {
    const VarNode& var = graph.vars[id];
    if (var.name.empty()) continue;
    OPGRAD_REQUIRE(id >= first_new || !unnamed[id], "the backward ops of ", forward.type(),
                   " read an output that its description leaves out. Name every output.");
    if (id >= first_new && var.name.find(kGradSuffix) == std::string::npos) {
      graph.Rename(id, StrCat(stem, "@", var.name));
    }
  }
  std::vector<OpDesc> backward;
  for (size_t index = 1; index < graph.ops.size(); ++index) {
    backward.push_back(ToDesc(graph, graph.ops[index]));
  }
  return backward;
}

}  // namespace opgrad
