#include "opgrad/operators/train/activation_layers.h"

#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {

Var PRelu(const Operand& x, std::string_view name, const PReluOptions& options) {
  LayerBuilder layer("prelu", x, name);
  const int64_t slopes = options.per_channel ? layer.KnownSize(x.var(), 1) : 1;
  const Var weight = layer.Parameter("w", {slopes}, Init::Constant(options.init));
  return layer.Finish(functional::PRelu(x, weight));
}

}  // namespace opgrad
