#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/nn/conv_geometry.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Var AddBias(const OpContext& op, const Var& y) {
  if (!op.Has("Bias")) return y;
  const bool last = op.Bool("channels_last");
  const Shape channels = {y.shape()[last ? -1 : 1]};
  OPGRAD_REQUIRE(Compatible(op.shape("Bias"), channels), op.Describe("Bias"), "; it must be ",
                 channels, ", one value for each channel of the result.");
  const Var bias = op.Input("Bias");
  return y + (last ? bias : Unsqueeze(bias, y.rank() == 3 ? Axes{1} : Axes{1, 2}));
}

// The convolution whose gradient this is would map the result's sizes to X's.
Var Transposed(const OpContext& op, Var x, const Var& w) {
  const Images images(op, "X");
  const int axes = images.spatial.rank();
  OPGRAD_REQUIRE(Compatible(images.channels, w.shape()[0]), op.Describe("X"), " and ",
                 op.Describe("W"), "; W's first size must be X's number of channels.");
  const SlidingWindow window(op, std::vector<int64_t>(axes, kUnknown),
                             w.shape().Slice(2, w.rank()));
  const std::vector<int64_t> extra = PerAxis(op, "output_padding", axes);
  Sizes size;
  std::vector<int64_t> missing(x.rank());
  for (int i = 0; i < axes; ++i) {
    const WindowAxis& a = window.axis(i);
    const int axis = images.first_spatial_axis() + i;
    OPGRAD_REQUIRE(extra[i] < std::max(a.stride, a.dilation), "`output_padding` is ", extra[i],
                   "; it must be less than the stride or the dilation.");
    size.push_back((x.size(axis) - 1) * a.stride + (w.size(2 + i) - 1) * a.dilation +
                   (1 + extra[i] - a.before - a.after));
    OPGRAD_REQUIRE(images.spatial[i] != 0 && (!size[i].known() || size[i].value() > 0),
                   op.Describe("X"), " and ", op.Describe("W"), "; nothing is left of axis ", axis,
                   " once the padding is taken off.");
    // Output padding of a stride or more makes room for windows that X does not have.
    missing[axis] = extra[i] / a.stride;
  }
  if (std::ranges::max(missing) > 0) x = Pad(x, Sizes(x.rank(), 0), ToSizes(missing));
  return functional::ConvolutionInputGradient(x, w, size, ConvOptionsOf(op));
}

template <int kAxes, bool kTransposed>
void Conv(OpBuilder& record) {
  record.Input("X").Input("W").Input("Bias", kOptional).Output("Out").With(ConvAttrs);
  if (kTransposed) {
    record.Attr("output_padding", std::vector<int64_t>{0}, "Added to the end of the result.")
        .Range(0, kLargestStep);
  }
  record.Body([](const OpContext& op, Var x, Var w) {
    RequireImages(op, "X", kAxes);
    OPGRAD_REQUIRE(w.rank() == x.rank(), op.Describe("W"), "; it needs ", x.rank(), " axes.");
    return AddBias(
        op, kTransposed ? Transposed(op, x, w) : functional::Convolution(x, w, ConvOptionsOf(op)));
  });
}

}  // namespace

OPGRAD_REGISTER_OP(conv1d)
    .Doc("conv2d along one axis: X is [N, C, L] and W is [O, C / groups, K].")
    .With(Conv<1, false>)
    .Example({{"X", {{{1.0, 2.0, 3.0}}}}, {"W", {{{10.0, 1.0}}}}}, {{"Out", {{{12.0, 23.0}}}}})
    .Sample({{"X", Draw({2, 4, 9})}, {"W", Draw({6, 2, 3})}, {"Bias", Draw({6})}},
            {{"stride", 2}, {"padding", {4, 0}}, {"dilation", 2}, {"groups", 2}})
    .Invalid({{"X", Draw({1, 1, 2})}, {"W", Draw({1, 1, 3})}}, {}, "the window spans 3");

OPGRAD_REGISTER_OP(conv2d)
    .Doc(
        "Out[n, o, i, j] = Bias[o] + the sum over c, p and q of W[o, c, p, q] * X[n, c, i * stride "
        "+ p * dilation - padding, j * stride + q * dilation - padding], where X is 0 outside its "
        "bounds and c runs over the channels of o's group. X is [N, C, H, W], W is [O, C / groups, "
        "KH, KW] in either layout, and Bias is [O]. An axis of size L gives floor((L + 2 padding - "
        "dilation (K - 1) - 1) / stride) + 1. Unlike in PyTorch, the batch axis is required. An "
        "infinite weight over the padding may or may not give NaN.")
    .With(Conv<2, false>)
    .Example({{"X", {{{{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}}}}, {"W", {{{{1.0, 0.0}, {0.0, 10.0}}}}}},
             {{"Out", {{{{51.0, 62.0}}}}}})
    .Sample({{"X", Draw({2, 1, 6, 5})}, {"W", Draw({4, 1, 3, 3})}, {"Bias", Draw({4})}},
            {{"padding", 1}})
    .Sample({{"X", Draw({2, 5, 4, 8})}, {"W", Draw({3, 8, 2, 2})}, {"Bias", Draw({3})}},
            {{"stride", {2, 1}}, {"channels_last", true}})
    .Invalid({{"X", Draw({1, 3, 4, 4})}, {"W", Draw({2, 2, 3, 3})}}, {}, "X has 3 channels")
    .Invalid({{"X", Draw({1, 4, 4, 4})}, {"W", Draw({3, 2, 3, 3})}}, {{"groups", 2}},
             "do not divide")
    .Invalid({{"X", Draw({1, 1, 4, 4})}, {"W", Draw({2, 1, 3, 3})}, {"Bias", Draw({1})}}, {},
             "one value for each channel");

OPGRAD_REGISTER_OP(conv_transpose1d)
    .Doc("conv_transpose2d along one axis: X is [N, C, L] and W is [C, O / groups, K].")
    .With(Conv<1, true>)
    .Example({{"X", {{{1.0, 2.0}}}}, {"W", {{{10.0, 1.0}}}}}, {{"Out", {{{10.0, 1.0, 20.0, 2.0}}}}},
             {{"stride", 2}})
    .Sample({{"X", Draw({2, 3, 4})}, {"W", Draw({3, 2, 3})}, {"Bias", Draw({2})}},
            {{"dilation", 3}, {"output_padding", 2}})
    .Invalid({{"X", Draw({1, 1, 2})}, {"W", Draw({1, 1, 2})}}, {{"output_padding", 1}},
             "less than the stride")
    .Invalid({{"X", Draw({1, 1, 2})}, {"W", Draw({1, 1, 2})}}, {{"padding", 2}}, "nothing is left");

OPGRAD_REGISTER_OP(conv_transpose2d)
    .Doc(
        "The gradient of conv2d with respect to its images, plus Bias: each element of X adds a "
        "scaled copy of its weights to the result. X is [N, C, H, W], W is [C, O / groups, KH, KW] "
        "and Bias is [O]. An axis of size L gives (L - 1) stride - 2 padding + dilation (K - 1) + "
        "output_padding + 1.")
    .With(Conv<2, true>)
    .Example({{"X", {{{{1.0, 2.0}}}}}, {"W", {{{{1.0, 0.0}, {0.0, 10.0}}}}}},
             {{"Out", {{{{1.0, 2.0, 0.0}, {0.0, 10.0, 20.0}}}}}})
    .Sample({{"X", Draw({2, 4, 3, 3})}, {"W", Draw({4, 3, 3, 2})}, {"Bias", Draw({6})}},
            {{"stride", 2}, {"padding", {1, 0}}, {"output_padding", {1, 0}}, {"groups", 2}})
    .Invalid({{"X", Draw({1, 3, 2, 2})}, {"W", Draw({2, 3, 2, 2})}}, {}, "W's first size");

}  // namespace opgrad
