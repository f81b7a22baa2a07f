#include "opgrad/operators/train/attention_layers.h"

#include <cmath>

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/nn/attention.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {

Var MultiHeadAttention(const Operand& x, int64_t heads, std::string_view name,
                       const MultiHeadAttentionOptions& options) {
  LayerBuilder layer("attention", x, name);
  const int64_t width = layer.KnownSize(x.var(), -1);
  OPGRAD_REQUIRE(heads > 0 && width > 0 && width % heads == 0, layer.place(), " has ", heads,
                 " heads and a width of ", width,
                 "; both must be positive, and the heads must divide the width.");
  const Var key = options.key ? options.key : x.var(), value = options.value ? options.value : key;

  const auto project = [&](const Var& in, const std::string& part, double bound) {
    const Shape shape = {in.shape()[-1], width};
    const Var product =
        MatMul(in, layer.Parameter(part + ".w", shape, Init::Uniform(-bound, bound)));
    return product + layer.Parameter(part + ".b", {width}, Init::Constant(0));
  };
  // Xavier's bound, for which PyTorch counts three projections of equal width as one matrix.
  const bool joined = layer.KnownSize(key, -1) == width && layer.KnownSize(value, -1) == width;
  const auto into_heads = [&](const Var& in, const std::string& part) {
    OPGRAD_REQUIRE(in.rank() >= 2, layer.place(), " needs [..., length, width], but ",
                   Quoted(in.name()), " is ", in.shape(), ".");
    const double fans = (joined ? 3.0 : 1.0) * width + layer.KnownSize(in, -1);
    Sizes shape = in.sizes();
    shape.back() = heads;
    shape.emplace_back(width / heads);
    return Reshape(project(in, part, std::sqrt(6 / fans)), shape);
  };

  const Var queries = into_heads(x.var(), "query");
  const Var keys = into_heads(key, "key");
  const Var mixed = Attention(queries, keys, into_heads(value, "value"),
                              {.mask = options.mask,
                               .bias = options.bias,
                               .is_causal = options.is_causal,
                               .length_axis = -3});
  return layer.Finish(project(Flatten(mixed, -2), "out", 1 / std::sqrt(width)));
}

}  // namespace opgrad
