#include "opgrad/operators/nn/window.h"

namespace opgrad {
namespace {

int64_t CountWindows(const WindowAxis& a, bool ceil_mode) {
  if (a.input == kUnknown || a.size == kUnknown) return kUnknown;
  const int64_t extent = AddSizes(MultiplySizes(a.size - 1, a.dilation), 1);
  const int64_t padded = AddSizes(a.input, a.before + a.after);
  const int64_t reach = AddSizes(padded, ceil_mode ? a.stride - 1 : 0);
  OPGRAD_REQUIRE(reach >= extent, "the window spans ", extent, " elements, but the axis has only ",
                 padded, " with its padding.");
  const int64_t last = (reach - extent) / a.stride;
  // Rounding up adds no window that starts beyond the input.
  return ceil_mode && last * a.stride >= a.input + a.before ? last : last + 1;
}

}  // namespace

void PaddingAttr(OpBuilder& record) {
  record
      .Attr("padding", std::vector<int64_t>{0},
            "Added at both ends: one value, or one an axis. With two an axis, all those before "
            "come first, then those after.")
      .Range(0, kLargestStep);
}

void DilationAttr(OpBuilder& record) {
  record.Attr("dilation", std::vector<int64_t>{1}, "The step between the taps of a window.")
      .Range(1, kLargestStep);
}

void LayoutAttr(OpBuilder& record) {
  record.Attr("channels_last", false, "Whether images are [N, ..., C] rather than [N, C, ...].");
}

Attrs ToChannelsLast(const OpInfo& op, bool wanted) {
  return wanted && !op.Bool("channels_last") ? Attrs{{"channels_last", true}} : Attrs();
}

std::vector<int64_t> PerAxis(const OpInfo& op, std::string_view name, int axes) {
  std::vector<int64_t> values = op.Ints(name);
  OPGRAD_REQUIRE(values.size() == 1 || values.size() == axes, "`", name, "` has ", values.size(),
                 " values; give one, or one for each of the ", axes, " spatial axes.");
  values.resize(axes, int64_t{values[0]});
  return values;
}

void RequireImages(const OpInfo& op, std::string_view slot, int axes) {
  const int given = op.shape(slot).rank() - 2;
  OPGRAD_REQUIRE(axes == 0 ? given == 1 || given == 2 : given == axes, op.Describe(slot),
                 "; it needs a batch axis, a channel axis and ",
                 axes == 0 ? "1 or 2" : StrCat(axes), " more.");
}

Images::Images(const OpInfo& op, std::string_view slot) : channels_last(op.Bool("channels_last")) {
  const Shape& sizes = op.shape(slot);
  OPGRAD_REQUIRE(sizes.rank() >= 3, op.Describe(slot),
                 "; it needs a batch axis, a channel axis and at least one more.");
  batch = sizes[0];
  channels = sizes[channels_last ? -1 : 1];
  spatial = sizes.Slice(first_spatial_axis(), first_spatial_axis() + sizes.rank() - 2);
}

Shape Images::shape() const {
  Shape sizes = {batch};
  if (!channels_last) sizes.push_back(channels);
  for (int64_t size : spatial) sizes.push_back(size);
  if (channels_last) sizes.push_back(channels);
  return sizes;
}

SlidingWindow::SlidingWindow(const OpInfo& op, const Shape& input, const Shape& size)
    : axes(input.rank()) {
  const auto declared = [&](std::string_view name) { return op.def().FindAttr(name) != nullptr; };
  const bool has_stride = op.Given("stride") || op.def().FindAttr("stride")->default_value;
  const std::vector<int64_t> stride = has_stride ? PerAxis(op, "stride", axes) : size.vector();
  const std::vector<int64_t> padding =
      op.Ints("padding").size() == 2 * axes ? op.Ints("padding") : PerAxis(op, "padding", axes);
  for (int i = 0; i < axes; ++i) {
    OPGRAD_REQUIRE(size[i] != 0, "the window is ", size, "; it must not be empty.");
    WindowAxis& axis = i + 1 == axes ? columns : rows;
    axis = {.input = input[i],
            .size = size[i],
            .stride = stride[i],
            .dilation = declared("dilation") ? PerAxis(op, "dilation", axes)[i] : 1,
            .before = padding[i],
            .after = padding[padding.size() - axes + i]};
    axis.output = CountWindows(axis, declared("ceil_mode") && op.Bool("ceil_mode"));
  }
}

Shape SlidingWindow::OutputSizes() const {
  return axes == 1 ? Shape{columns.output} : Shape{rows.output, columns.output};
}

}  // namespace opgrad
