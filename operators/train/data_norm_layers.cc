#include "opgrad/operators/train/data_norm_layers.h"

#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {

Var DataNorm(const Operand& x, std::string_view name, const DataNormOptions& options) {
  LayerBuilder layer("data_norm", x, name);
  const Shape columns = {layer.KnownSize(x.var(), 1)};
  const auto state = [&](const char* part, double initial) {
    return layer.State(part, columns, Init::Constant(initial), DType::kFloat64);
  };
  const auto parameter = [&](const char* part, double initial) {
    if (!options.enable_scale_and_shift) return Var();
    return layer.Parameter(part, columns, Init::Constant(initial));
  };
  const DataNormStatistics stored = {state("batch_size", 1e4), state("batch_sum", 0),
                                     state("batch_square_sum", 1e4)};
  const Var scale_w = parameter("scale_w", 1), bias = parameter("b", 0);
  const DataNormResult result = functional::DataNorm(x, stored, scale_w, bias, options);
  if (options.training) {
    Assign(stored.batch_size, result.statistics.batch_size, kStatisticsUpdate);
    Assign(stored.batch_sum, result.statistics.batch_sum, kStatisticsUpdate);
    Assign(stored.batch_square_sum, result.statistics.batch_square_sum, kStatisticsUpdate);
  }
  return layer.Finish(result.y);
}

}  // namespace opgrad
