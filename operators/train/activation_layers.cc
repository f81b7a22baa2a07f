#include "opgrad/operators/train/activation_layers.h"

#include "opgrad/framework/graph/graph.h"
#include "opgrad/operators/nn/activation.h"

namespace opgrad {

Var PRelu(const Operand& x, std::string_view name, const PReluOptions& options) {
  const CallSite site(x);
  const Var& input = x.var();
  const bool knows_channels = input.rank() > 1 && input.shape()[1] != kUnknown;
  OPGRAD_REQUIRE(IsFloat(input.dtype()) && (knows_channels || !options.per_channel), x.at(),
                 ": PRelu's input ", Quoted(input.name()), " is ", input.type(),
                 "; it must be a float",
                 options.per_channel ? " whose second size is known." : ".");
  const Program program = input.program();
  Graph::Transaction transaction(program.graph());
  const std::string prefix = name.empty() ? program.FreshName("prelu") : std::string(name);
  const Var weight = program.Parameter(prefix + ".w", {options.per_channel ? input.shape()[1] : 1},
                                       Init::Constant(options.init), input.dtype());
  const Var y = functional::PRelu(x, weight);
  transaction.Commit();
  return y;
}

}  // namespace opgrad
