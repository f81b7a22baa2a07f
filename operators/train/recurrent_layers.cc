#include "opgrad/operators/train/recurrent_layers.h"

#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {
namespace {

RecurrentWeights MakeWeights(const LayerBuilder& layer, const Var& x, int64_t size, int64_t gates) {
  OPGRAD_REQUIRE(size > 0, layer.place(), " has a size of ", size, "; it must be positive.");
  const int64_t width = MultiplySizes(gates, size);
  const Init init = WithinFanIn(size);
  return {layer.Parameter("input.w", {layer.KnownSize(x, -1), width}, init),
          layer.Parameter("hidden.w", {size, width}, init),
          layer.Parameter("input.b", {width}, init), layer.Parameter("hidden.b", {width}, init)};
}

}  // namespace

RecurrentResult Lstm(const Operand& x, int64_t size, std::string_view name,
                     const RecurrentOptions& options) {
  LayerBuilder layer("lstm", x, name);
  return layer.Finish(functional::Lstm(x, MakeWeights(layer, x.var(), size, 4), options));
}

RecurrentResult Gru(const Operand& x, int64_t size, std::string_view name,
                    const RecurrentOptions& options) {
  LayerBuilder layer("gru", x, name);
  return layer.Finish(functional::Gru(x, MakeWeights(layer, x.var(), size, 3), options));
}

}  // namespace opgrad
