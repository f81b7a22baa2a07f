#include "opgrad/operators/train/batch_norm_layers.h"

#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {

Var BatchNorm(const Operand& x, std::string_view name, const BatchNormOptions& options) {
  LayerBuilder layer("batch_norm", x, name);
  const Shape channels = {layer.KnownSize(x.var(), options.axis)};
  const Var scale = layer.Parameter("scale", channels, Init::Constant(1));
  const Var bias = layer.Parameter("b", channels, Init::Constant(0));
  const Var mean = layer.State("mean", channels, Init::Constant(0));
  const Var variance = layer.State("variance", channels, Init::Constant(1));
  const BatchNormResult result = functional::BatchNorm(x, scale, bias, mean, variance, options);
  if (options.training) {
    Assign(mean, result.mean, kStatisticsUpdate);
    Assign(variance, result.variance, kStatisticsUpdate);
  }
  return layer.Finish(result.y);
}

}  // namespace opgrad
