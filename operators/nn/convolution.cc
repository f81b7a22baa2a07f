// The sum of X * W * Y over all windows is linear in each of the three. Its three derivatives are
// the primitives here, so the gradients of each are the other two.

#include "opgrad/operators/nn/kernel/convolution.h"

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/nn/conv_geometry.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

using enum ConvResult;

// Calls visit(x, w, y) with the offsets of every three elements that meet.
template <typename Visitor>
void ForEachTerm(const ConvGeometry& g, const Visitor& visit) {
  if (g.x.shape().count() == 0 || g.w.count() == 0) return;
  const int64_t x_step = g.x.pixel_stride(), y_step = g.y.pixel_stride();
  for (int64_t image = 0; image < g.x.batch; ++image) {
    for (int64_t filter = 0; filter < g.w[0] * g.w[1]; ++filter) {
      const int64_t out = filter / g.w[1], in = out / g.group_outputs() * g.w[1] + filter % g.w[1];
      const int64_t x = g.x.At(image, in), w = filter * g.window.taps(), y = g.y.At(image, out);
      for (int64_t pixel = 0; pixel < g.window.outputs(); ++pixel) {
        g.window.ForEachTap(pixel, [&](int64_t source, int64_t tap) {
          visit(x + source * x_step, w + tap, y + pixel * y_step);
        });
      }
    }
  }
}

template <typename T>
void PlainKernel(const KernelContext& k, ConvResult result) {
  const ConvBuffers<T> buffers(k, result);
  std::vector<long double> sums(buffers.out.size());
  ForEachTerm(ConvGeometry::Of(k, result), [&](int64_t x, int64_t w, int64_t y) {
    long double term = 1;
    if (result != kX) term *= buffers.x[x];
    if (result != kW) term *= buffers.w[w];
    if (result != kY) term *= buffers.y[y];
    sums[result == kX ? x : (result == kW ? w : y)] += term;
  });
  std::ranges::copy(sums, buffers.out.begin());
}

Sizes SpatialSizes(const Var& var, int first_axis) {
  const Sizes sizes = var.sizes();
  return {sizes.begin() + first_axis, sizes.begin() + first_axis + var.rank() - 2};
}

// The gradient of the result stands in for the array that the op lacks.
Vars Gradients(const GradContext& op, ConvResult result) {
  const Var x = result == kX ? op.Grad("Out") : op.Input("X");
  const Var w = result == kW ? op.Grad("Out") : op.Input("W");
  const Var y = result == kY ? op.Grad("Out") : op.Input("Y");
  const ConvOptions options = ConvOptionsOf(op);
  const auto dx = [&] {
    const Sizes size = SpatialSizes(x, options.channels_last ? 1 : 2);
    return functional::ConvolutionInputGradient(y, w, size, options);
  };
  const auto dw = [&] {
    return functional::ConvolutionWeightGradient(x, y, SpatialSizes(w, 2), options);
  };
  const auto dy = [&] { return functional::Convolution(x, w, options); };
  return {result == kX ? dy() : dx(), result == kW ? dy() : dw()};
}

// Vectors run along the channels of channels-last images, so fewer than this do not suit.
constexpr int64_t kManyChannels = 16;

// At a stride of 1, the gradient of X is a convolution with the filters turned around. With few
// channels, its windows are much cheaper to read than overlapping ones are to add to.
Var TurnFiltersAround(const OpContext& op, Var y, Var w) {
  const ConvGeometry g = ConvGeometry::Of(op, kX);
  if (!g.x.channels_last || g.groups > 1 || std::max(g.w[0], g.w[1]) >= kManyChannels) return {};
  ConvOptions options = ConvOptionsOf(op);
  options.padding.assign(2 * g.window.axes, 0);
  std::vector<int64_t> spatial, order = {1, 0};
  for (int i = 0; i < g.window.axes; ++i) {
    const WindowAxis& a = g.window.axis(i);
    if (a.stride > 1 || std::max(a.before, a.after) >= a.extent() || a.extent() > a.input)
      return {};
    options.padding[i] = a.extent() - 1 - a.before;
    options.padding[g.window.axes + i] = a.extent() - 1 - a.after;
    spatial.push_back(order.emplace_back(2 + i));
  }
  const std::vector<int64_t> backward(spatial.size(), -1);
  const Var turned = Slice(w, spatial, ToSizes(backward), Sizes(spatial.size(), -kEnd), backward);
  return functional::Convolution(y, Transpose(turned, order), options);
}

// The three passes of one layer choose alike.
template <ConvResult kResult>
Attrs ChooseLayout(const OpInfo& op, bool arriving) {
  return ToChannelsLast(op, arriving || ConvGeometry::Of(op, kResult).y.channels >= kManyChannels);
}

template <ConvResult kResult>
void Primitive(OpBuilder& record) {
  record.Output("Out")
      .With(ConvAttrs)
      .Shape([](const OpInfo& op) { return ConvGeometry::Of(op, kResult).ResultShape(); })
      .Kernel([]<typename T>(const KernelContext& k) { PlainKernel<T>(k, kResult); })
      .FastKernel([]<typename T>(const KernelContext& k) { return BindConvolution<T>(k, kResult); })
      .ChannelsLast({kResult == kX ? "Out" : "X", kResult == kY ? "Out" : "Y"},
                    ChooseLayout<kResult>)
      .Gradient([](const GradContext& op) { return Gradients(op, kResult); });
}

}  // namespace

OPGRAD_REGISTER_OP(convolution)
    .Doc(
        "conv1d or conv2d, as X's rank says, without a bias. Every convolution, and every "
        "derivative of one, is made of this operator and its two gradients.")
    .Input("X")
    .Input("W")
    .With(Primitive<kY>)
    .Example({{"X", {{{1.0, 2.0, 3.0}}}}, {"W", {{{10.0, 1.0}}}}}, {{"Out", {{{12.0, 23.0}}}}})
    .Sample({{"X", Draw({2, 9, 5, 4})}, {"W", Draw({10, 9, 3, 3})}}, {{"padding", 1}})
    .Sample({{"X", Draw({3, 6, 7, 4})}, {"W", Draw({6, 2, 2, 3})}},
            {{"stride", {2, 1}}, {"dilation", {1, 2}}, {"groups", 2}, {"channels_last", true}})
    .Sample({{"X", Draw({2, 0, 3})}, {"W", Draw({2, 0, 2})}})
    .Invalid({{"X", Draw({1, 2, 3})}, {"W", Draw({1, 2, 3, 3})}}, {}, "as many axes");

OPGRAD_REGISTER_OP(convolution_input_gradient)
    .Doc("The gradient of `convolution` with respect to X, given the gradient Y of its result.")
    .Input("Y")
    .Input("W")
    .SizesAttr("size", "Size", "X's spatial sizes.")
    .With(Primitive<kX>)
    .Rewrite(TurnFiltersAround)
    .Example({{"Y", {{{1.0, 2.0}}}}, {"W", {{{10.0, 1.0}}}}}, {{"Out", {{{10.0, 21.0, 2.0}}}}},
             {{"size", 3}})
    .Sample({{"Y", Draw({2, 6, 3, 2})}, {"W", Draw({6, 8, 3, 2})}},
            {{"size", {6, 3}}, {"stride", 2}, {"padding", 1}, {"groups", 2}})
    .Invalid({{"Y", Draw({1, 1, 2})}, {"W", Draw({1, 1, 2})}}, {{"size", 5}}, "which Y must be");

OPGRAD_REGISTER_OP(convolution_weight_gradient)
    .Doc("The gradient of `convolution` with respect to W, given the gradient Y of its result.")
    .Input("X")
    .Input("Y")
    .SizesAttr("size", "Size", "W's spatial sizes.")
    .With(Primitive<kW>)
    .Example({{"X", {{{1.0, 2.0, 3.0}}}}, {"Y", {{{10.0, 1.0}}}}}, {{"Out", {{{12.0, 23.0}}}}},
             {{"size", 2}})
    .Sample({{"X", Draw({3, 4, 5, 5})}, {"Y", Draw({3, 4, 5, 4})}},
            {{"size", {3, 2}}, {"padding", {1, 0}}, {"groups", 4}})
    .Sample({{"X", Draw({0, 2, 3})}, {"Y", Draw({0, 1, 2})}}, {{"size", 2}});

}  // namespace opgrad
