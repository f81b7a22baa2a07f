#include "opgrad/operators/train/norm_layers.h"

#include <utility>

#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {
namespace {

Shape SizesFrom(const LayerBuilder& layer, const Var& x, int64_t axis) {
  Shape shape = {layer.KnownSize(x, axis)};
  for (int next = NormalizeAxis(axis, x.rank()) + 1; next < x.rank(); ++next) {
    shape.push_back(layer.KnownSize(x, next));
  }
  return shape;
}

Var Scale(const LayerBuilder& layer, const Shape& shape) {
  return layer.Parameter("scale", shape, Init::Constant(1));
}

// The braces fix the order in which the two are declared.
std::pair<Var, Var> ScaleAndBias(const LayerBuilder& layer, const Shape& shape) {
  return {Scale(layer, shape), layer.Parameter("b", shape, Init::Constant(0))};
}

}  // namespace

Var LayerNorm(const Operand& x, std::string_view name, const LayerNormOptions& options) {
  LayerBuilder layer("layer_norm", x, name);
  const auto [scale, bias] = ScaleAndBias(layer, SizesFrom(layer, x.var(), options.axis));
  return layer.Finish(functional::LayerNorm(x, scale, bias, options));
}

Var RmsNorm(const Operand& x, std::string_view name, const LayerNormOptions& options) {
  LayerBuilder layer("rms_norm", x, name);
  const Var scale = Scale(layer, SizesFrom(layer, x.var(), options.axis));
  return layer.Finish(functional::RmsNorm(x, scale, {}, options));
}

Var GroupNorm(const Operand& x, int64_t num_groups, std::string_view name, double epsilon) {
  LayerBuilder layer("group_norm", x, name);
  const auto [scale, bias] = ScaleAndBias(layer, {layer.KnownSize(x.var(), 1)});
  return layer.Finish(functional::GroupNorm(x, num_groups, scale, bias, epsilon));
}

Var InstanceNorm(const Operand& x, std::string_view name, double epsilon) {
  LayerBuilder layer("instance_norm", x, name);
  const auto [scale, bias] = ScaleAndBias(layer, {layer.KnownSize(x.var(), 1)});
  return layer.Finish(functional::InstanceNorm(x, scale, bias, epsilon));
}

}  // namespace opgrad
