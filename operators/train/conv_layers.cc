#include "opgrad/operators/train/conv_layers.h"

#include <algorithm>

#include "opgrad/operators/train/layer_builder.h"

namespace opgrad {
namespace {

Shape WeightShape(const LayerBuilder& layer, const Var& x, int64_t out,
                  const ConvLayerOptions& options, int axes, bool transposed) {
  OPGRAD_REQUIRE(x.rank() == axes + 2, layer.place(), " needs ", axes + 2, " axes, but ",
                 Quoted(x.name()), " is ", x.shape(), ".");
  const int64_t in = layer.KnownSize(x, options.channels_last ? -1 : 1), groups = options.groups;
  OPGRAD_REQUIRE(out >= 0 && groups > 0 && in % groups == 0 && out % groups == 0, layer.place(),
                 ", from ", in, " to ", out, " channels, cannot have ", groups,
                 " groups; both must be whole multiples of that.");
  const std::vector<int64_t>& size = options.kernel_size;
  OPGRAD_REQUIRE((size.size() == 1 || size.size() == axes) && std::ranges::min(size) > 0,
                 layer.place(), " needs a `kernel_size` of one positive value, or of one for each ",
                 "spatial axis.");
  Shape shape = transposed ? Shape{in, out / groups} : Shape{out, in / groups};
  for (int i = 0; i < axes; ++i) shape.push_back(size[i % size.size()]);
  return shape;
}

Var ConvLayer(const Operand& x, int64_t channels, std::string_view name,
              const ConvLayerOptions& options, int axes, bool transposed) {
  LayerBuilder layer("conv", x, name);
  const Shape shape = WeightShape(layer, x.var(), channels, options, axes, transposed);
  const Init init = WithinFanIn(shape.Slice(1, shape.rank()).count());
  const Var weight = layer.Parameter("w", shape, init);
  const Var bias = options.bias ? layer.Parameter("b", {channels}, init) : Var();
  const ConvOptions settings = {options.stride, options.padding,        options.dilation,
                                options.groups, options.output_padding, options.channels_last};
  return layer.Finish(Apply(StrCat(transposed ? "conv_transpose" : "conv", axes, "d"),
                            {x, weight, bias}, settings.ToAttrs()));
}

}  // namespace

Var Conv1d(const Operand& x, int64_t channels, std::string_view name,
           const ConvLayerOptions& options) {
  return ConvLayer(x, channels, name, options, 1, false);
}

Var Conv2d(const Operand& x, int64_t channels, std::string_view name,
           const ConvLayerOptions& options) {
  return ConvLayer(x, channels, name, options, 2, false);
}

Var ConvTranspose1d(const Operand& x, int64_t channels, std::string_view name,
                    const ConvLayerOptions& options) {
  return ConvLayer(x, channels, name, options, 1, true);
}

Var ConvTranspose2d(const Operand& x, int64_t channels, std::string_view name,
                    const ConvLayerOptions& options) {
  return ConvLayer(x, channels, name, options, 2, true);
}

}  // namespace opgrad
