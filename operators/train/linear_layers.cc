#include "opgrad/operators/train/linear_layers.h"

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {

Var Linear(const Operand& x, int64_t size, std::string_view name, const LinearOptions& options) {
  LayerBuilder layer("linear", x, name);
  OPGRAD_REQUIRE(size >= 0, layer.place(), " has a size of ", size, "; it must not be negative.");
  const int64_t in = layer.KnownSize(x.var(), -1);
  const Var y = MatMul(x, layer.Parameter("w", {in, size}, WithinFanIn(in)));
  return layer.Finish(options.bias ? y + layer.Parameter("b", {size}, WithinFanIn(in)) : y);
}

}  // namespace opgrad
