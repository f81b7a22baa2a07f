#include "opgrad/operators/train/batch_norm_layers.h"

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

Var BatchNorm(const Operand& x, std::string_view name, const BatchNormOptions& options) {
  const CallSite site(x);
  const auto [dtype, shape] = x.var().type();
  const int rank = shape.rank();
  OPGRAD_REQUIRE(IsFloat(dtype) && rank >= 2 && options.axis >= -rank && options.axis < rank &&
                     shape[options.axis] != kUnknown,
                 x.at(), ": BatchNorm's input ", Quoted(x.var().name()), " is ", x.var().type(),
                 "; it must be a float with at least two axes, and a known size along axis ",
                 options.axis, ".");
  const Program program = x.var().program();
  Graph::Transaction transaction(program.graph());
  const Shape channels = {shape[options.axis]};
  const std::string stem = name.empty() ? program.FreshName("batch_norm") : std::string(name);
  const Var scale = program.Parameter(stem + ".scale", channels, Init::Constant(1), dtype);
  const Var bias = program.Parameter(stem + ".b", channels, Init::Constant(0), dtype);
  const Var mean = program.State(stem + ".mean", channels, Init::Constant(0), dtype);
  const Var variance = program.State(stem + ".variance", channels, Init::Constant(1), dtype);
  const BatchNormResult result = functional::BatchNorm(x, scale, bias, mean, variance, options);
  if (options.training) {
    Assign(mean, result.mean, "statistics");
    Assign(variance, result.variance, "statistics");
  }
  transaction.Commit();
  return result.y;
}

}  // namespace opgrad
