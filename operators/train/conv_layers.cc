#include "opgrad/operators/train/conv_layers.h"

#include <algorithm>
#include <cmath>

#include "opgrad/framework/graph/graph.h"

namespace opgrad {
namespace {

Shape WeightShape(const Operand& x, int64_t out, const ConvLayerOptions& options, int axes,
                  bool transposed) {
  const Var& input = x.var();
  const int axis = options.channels_last ? -1 : 1;
  OPGRAD_REQUIRE(
      input.rank() == axes + 2 && input.shape()[axis] != kUnknown && IsFloat(input.dtype()), x.at(),
      ": the convolution's input ", Quoted(input.name()), " is ", input.type(),
      "; it must be a float with ", axes + 2, " axes and a known number of channels.");
  const int64_t in = input.shape()[axis], groups = options.groups;
  OPGRAD_REQUIRE(out >= 0 && groups > 0 && in % groups == 0 && out % groups == 0, x.at(),
                 ": a convolution from ", in, " to ", out, " channels cannot have ", groups,
                 " groups; both must be whole multiples of that.");
  const std::vector<int64_t>& size = options.kernel_size;
  OPGRAD_REQUIRE((size.size() == 1 || size.size() == axes) && std::ranges::min(size) > 0, x.at(),
                 ": `kernel_size` needs one positive value, or one for each spatial axis.");
  Shape shape = transposed ? Shape{in, out / groups} : Shape{out, in / groups};
  for (int i = 0; i < axes; ++i) shape.push_back(size[i % size.size()]);
  return shape;
}

Var ConvLayer(const Operand& x, int64_t channels, std::string_view name,
              const ConvLayerOptions& options, int axes, bool transposed) {
  const CallSite site(x);
  const Shape shape = WeightShape(x, channels, options, axes, transposed);
  const Program program = x.var().program();
  Graph::Transaction transaction(program.graph());
  const std::string prefix = name.empty() ? program.FreshName("conv") : std::string(name);
  const int64_t fan_in = shape.Slice(1, shape.rank()).count();
  const double bound = fan_in == 0 ? 0 : 1 / std::sqrt(fan_in);
  const auto parameter = [&](const char* suffix, const Shape& sizes) {
    return program.Parameter(prefix + suffix, sizes, Init::Uniform(-bound, bound), x.var().dtype());
  };
  const Var weight = parameter(".w", shape);
  const Var bias = options.bias ? parameter(".b", {channels}) : Var();
  const ConvOptions settings = {options.stride, options.padding,        options.dilation,
                                options.groups, options.output_padding, options.channels_last};
  const Var y = Apply(StrCat(transposed ? "conv_transpose" : "conv", axes, "d"), {x, weight, bias},
                      settings.ToAttrs());
  transaction.Commit();
  return y;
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
