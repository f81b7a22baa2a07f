#include "opgrad/operators/train/data_norm_layers.h"

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

Var DataNorm(const Operand& x, std::string_view name, const DataNormOptions& options) {
  const CallSite site(x);
  const Var& input = x.var();
  OPGRAD_REQUIRE(input.rank() == 2 && input.shape()[1] != kUnknown && IsFloat(input.dtype()),
                 x.at(), ": DataNorm's input ", Quoted(input.name()), " is ", input.type(),
                 "; it must be a float matrix whose last size is known.");
  const Program program = input.program();
  Graph::Transaction transaction(program.graph());
  const std::string prefix = name.empty() ? program.FreshName("data_norm") : std::string(name);
  const Shape columns = {input.shape()[1]};
  const auto state = [&](const char* suffix, double initial) {
    return program.State(prefix + suffix, columns, Init::Constant(initial), DType::kFloat64);
  };
  const auto parameter = [&](const char* suffix, double initial) {
    if (!options.enable_scale_and_shift) return Var();
    return program.Parameter(prefix + suffix, columns, Init::Constant(initial), input.dtype());
  };
  const DataNormStatistics stored = {state(".batch_size", 1e4), state(".batch_sum", 0),
                                     state(".batch_square_sum", 1e4)};
  const Var scale_w = parameter(".scale_w", 1), bias = parameter(".b", 0);
  const DataNormResult result = functional::DataNorm(x, stored, scale_w, bias, options);
  if (options.training) {
    Assign(stored.batch_size, result.statistics.batch_size, "statistics");
    Assign(stored.batch_sum, result.statistics.batch_sum, "statistics");
    Assign(stored.batch_square_sum, result.statistics.batch_square_sum, "statistics");
  }
  transaction.Commit();
  return result.y;
}

}  // namespace opgrad
