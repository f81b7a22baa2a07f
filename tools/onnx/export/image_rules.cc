// Export rules for convolution, pooling and resizing.

#include <algorithm>

#include "opgrad/operators/nn/conv_geometry.h"
#include "opgrad/operators/nn/pool_geometry.h"
#include "opgrad/tools/onnx/export/rule.h"

namespace opgrad::onnx::exporting {
namespace {

int RankOf(const Op& op) { return op.input_arguments()[0][0].type.shape.rank(); }

// ONNX has the channels on the second axis.
Value ChannelsFirst(const Op& op, const Value& images) {
  Ints axes = Count(0, RankOf(op));
  if (op.Bool("channels_last")) std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return Transpose(images, axes);
}

Value InOwnLayout(const Op& op, const Value& images) {
  Ints axes = Count(0, RankOf(op));
  if (op.Bool("channels_last")) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return Transpose(images, axes);
}

Values SpatialSizes(const Op& op, const char* slot) {
  const Values sizes = SizesOf(op.Input(slot));
  const auto first = sizes.begin() + Images(op, slot).first_spatial_axis();
  return {first, first + RankOf(op) - 2};
}

// One member of each of a window's axes.
Ints Each(const SlidingWindow& window, int64_t WindowAxis::* member) {
  Ints values;
  for (int i = 0; i < window.axes; ++i) values.push_back(window.axis(i).*member);
  return values;
}

NodeAttrs AttrsOf(const SlidingWindow& window) {
  Ints pads = Each(window, &WindowAxis::before);
  std::ranges::copy(Each(window, &WindowAxis::after), std::back_inserter(pads));
  return {{"strides", NodeAttr::Ints(Each(window, &WindowAxis::stride))},
          {"dilations", NodeAttr::Ints(Each(window, &WindowAxis::dilation))},
          {"pads", NodeAttr::Ints(pads)}};
}

// `sizes` elements of each spatial axis, from `starts` on.
Value Crop(const Value& images, const Ints& starts, const Values& sizes) {
  const Value stops = Joined(*images.graph, sizes) + starts;
  return Emit("Slice", {images, starts, stops, Count(2, 2 + std::ssize(starts))});
}

// Adds each element of y, times w, over its window in images of `sizes`. The longest output padding
// reaches every size that gives y's, which then need not be known before the run.
Value Spread(const Value& y, const Value& w, const SlidingWindow& window, int64_t groups,
             const Values& sizes) {
  NodeAttrs attrs = AttrsOf(window);
  attrs.erase("pads");
  attrs["group"] = NodeAttr::Int(groups);
  attrs["output_padding"] = attrs["strides"];
  for (int64_t& stride : attrs["output_padding"].ints) --stride;
  return Crop(Emit("ConvTranspose", {y, w}, attrs), Each(window, &WindowAxis::before), sizes);
}

Value Convolution(const Op& op) {
  NodeAttrs attrs = AttrsOf(ConvGeometry::Of(op, ConvResult::kY).window);
  attrs["group"] = NodeAttr::Int(op.Int("groups"));
  const Value bias = op.def().InputIndex("Bias") >= 0 ? op.Input("Bias") : Value();
  return InOwnLayout(op,
                     Emit("Conv", {ChannelsFirst(op, op.Input("X")), op.Input("W"), bias}, attrs));
}

Value InputGradient(const Op& op) {
  return InOwnLayout(
      op, Spread(ChannelsFirst(op, op.Input("Y")), op.Input("W"),
                 ConvGeometry::Of(op, ConvResult::kX).window, op.Int("groups"), op.Sizes("size")));
}

// A convolution in which batch and channels trade places, as do stride and dilation.
Value WeightGradient(const Op& op) {
  const auto swapped = [&](const Value& x, int rank, int other) {
    Ints axes = Count(0, rank);
    std::swap(axes[0], axes[other]);
    return Transpose(x, axes);
  };
  const int rank = RankOf(op);
  const Value x = op.Input("X"), batch = SizeOf(x, 0);
  const Value groups = SizeOf(op.graph(), op.Int("groups"));
  const Value channels = SizeOf(x, op.Bool("channels_last") ? rank - 1 : 1) / groups;
  const auto shaped = [&](const Value& images, Values sizes) {
    std::ranges::copy(SpatialSizes(op, "X"), std::back_inserter(sizes));
    return Reshape(images, sizes);
  };
  const Value grouped =
      swapped(shaped(ChannelsFirst(op, x), {batch, groups, channels}), rank + 1, 2);
  NodeAttrs attrs = AttrsOf(ConvGeometry::Of(op, ConvResult::kW).window);
  std::swap(attrs["strides"], attrs["dilations"]);
  attrs["group"] = NodeAttr::Int(op.Int("groups"));
  const Value taps = Emit("Conv",
                          {shaped(grouped, {channels, groups * batch}),
                           swapped(ChannelsFirst(op, op.Input("Y")), rank, 1)},
                          attrs);
  return swapped(Crop(taps, Ints(rank - 2, 0), op.Sizes("size")), rank, 1);
}

NodeAttrs PoolAttrsOf(const Op& op) {
  const SlidingWindow window = PoolGeometry(op).window;
  NodeAttrs attrs = AttrsOf(window);
  attrs["kernel_shape"] = NodeAttr::Ints(Each(window, &WindowAxis::size));
  if (op.Bool("ceil_mode")) {
    attrs["ceil_mode"] = NodeAttr::Int(1);
    op.graph().RequireOpset(22);  // Earlier ones count a window that starts beyond the input.
  }
  return attrs;
}

Values MaxPool(const Op& op, bool with_indices) {
  OPGRAD_REQUIRE(op.dtype() != DType::kInt64, "of int64 has no counterpart in ONNX. Cast it.");
  Value x = ChannelsFirst(op, op.Input("X"));
  if (!IsFloat(x.dtype)) x = Cast(x, DType::kFloat64);
  std::vector<DType> dtypes = {x.dtype};
  if (with_indices) dtypes.push_back(DType::kInt64);
  return EmitAll("MaxPool", {x}, PoolAttrsOf(op), dtypes);
}

Value Maxima(const Op& op) { return InOwnLayout(op, MaxPool(op, false)[0]); }

// ONNX counts positions through the whole batch.
Value MaximaIndices(const Op& op) {
  const Value pixels = Product(op.graph(), SpatialSizes(op, "X"));
  return InOwnLayout(op, Emit("Mod", {MaxPool(op, true)[1], pixels}));
}

Value AveragePool(const Op& op) {
  NodeAttrs attrs = PoolAttrsOf(op);
  attrs.erase("dilations");
  attrs["count_include_pad"] = NodeAttr::Int(op.Bool("count_include_pad") ? 1 : 0);
  return InOwnLayout(op, Emit("AveragePool", {ChannelsFirst(op, op.Input("X"))}, attrs));
}

Value AveragePoolGradient(const Op& op) {
  const PoolGeometry g(op);
  const Values sizes = SpatialSizes(op, "X"), windows = SpatialSizes(op, "Out@GRAD");
  Value dy = ChannelsFirst(op, op.Input("Out@GRAD"));
  Shape taps = {1, 1};
  for (int i = 0; i < g.window.axes; ++i) {
    const WindowAxis& a = g.window.axis(i);
    const Value start = Places(windows[i]) * Ints{a.stride} - Ints{a.before};
    const Value end =
        Emit("Min", {start + Ints{a.size}, sizes[i] + Ints{g.counts_padding ? a.after : 0}});
    const Value counted = end - (g.counts_padding ? start : Emit("Max", {start, 0}));
    dy = dy / Unsqueeze(Cast(counted, dy.dtype), Count(1, g.window.axes - i));
    taps.push_back(a.size);
  }
  Values planes = {SizeOf(dy, 0) * SizeOf(dy, 1), SizeOf(op.graph(), 1)};
  Values images = {SizeOf(dy, 0), SizeOf(dy, 1)};
  planes.insert(planes.end(), windows.begin(), windows.end());
  images.insert(images.end(), sizes.begin(), sizes.end());
  const Value ones = op.graph().Constant(Tensor::Full(taps, 1, dy.dtype));
  return InOwnLayout(op, Reshape(Spread(Reshape(dy, planes), ones, g.window, 1, sizes), images));
}

Values ResizeTaps(const Op& op) {
  const int64_t axis = op.Int("spatial_axis");
  const auto own = [&](const auto& list) { return list[list.size() == 1 ? 0 : axis]; };
  const auto real = [](const Value& x) { return Cast(x, DType::kFloat64); };
  const bool by_size = op.Given("size"), nearest = op.String("mode") == "nearest";
  const double scale = by_size ? 0 : own(op.Floats("scale_factor"));
  const Value input = real(SpatialSizes(op, "X")[axis]), last = input - 1;
  const Value count = by_size ? own(op.Sizes("size")) : Cast(input * scale, DType::kInt64);
  const Value output = real(count), places = real(Places(count));
  const auto scaled = [&](const Value& at) { return by_size ? at * input / output : at / scale; };
  Value source = nearest ? scaled(places) : scaled(places + 0.5) - 0.5;
  if (op.Bool("align_corners")) source = places * last / Emit("Max", {output - 1, 1});
  source = Emit("Min", {Emit("Max", {source, 0}), last});
  const Value low = Emit("Floor", {source});
  return {low, Emit("Min", {low + 1, last}), (nearest ? low : source) - low};
}

const Rules kRules = {
    {"avg_pool1d", AveragePool},
    {"avg_pool1d_grad", AveragePoolGradient},
    {"avg_pool2d", AveragePool},
    {"avg_pool2d_grad", AveragePoolGradient},
    {"conv1d", Convolution},
    {"conv2d", Convolution},
    {"convolution", Convolution},
    {"convolution_input_gradient", InputGradient},
    {"convolution_weight_gradient", WeightGradient},
    {"max_pool1d", Maxima},
    {"max_pool2d", Maxima},
    {"max_pool_indices", MaximaIndices},
    {"resize_taps", ResizeTaps},
};

}  // namespace
}  // namespace opgrad::onnx::exporting
