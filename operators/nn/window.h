#pragma once

#include <algorithm>

#include "opgrad/framework/graph/op.h"

// The geometry that convolution and pooling share: a window that slides over one or two axes.
namespace opgrad {

// The most that a stride, a dilation or a padding may be.
inline constexpr double kLargestStep = INT32_MAX;

// Declare the attributes `padding`, `dilation` and `channels_last`.
void PaddingAttr(OpBuilder& record);
void DilationAttr(OpBuilder& record);
void LayoutAttr(OpBuilder& record);

// The ChannelsLast rule of an operator with that attribute.
Attrs ToChannelsLast(const OpInfo& op, bool wanted);

// A list attribute with a value for each of `axes`, where a single one stands for all.
std::vector<int64_t> PerAxis(const OpInfo& op, std::string_view name, int axes);

// Fails unless the slot is a batch of images with `axes` spatial axes, or with 1 or 2 if that is 0.
void RequireImages(const OpInfo& op, std::string_view slot, int axes = 0);

// The sizes of [N, C, ...] or, with channels last, [N, ..., C].
struct Images {
  Images(const OpInfo& op, std::string_view slot);

  int first_spatial_axis() const { return channels_last ? 1 : 2; }
  Shape shape() const;

  // Steps in packed memory. A pixel is a position in the flattened spatial axes.
  int64_t image_stride() const { return channels * spatial.count(); }
  int64_t channel_stride() const { return channels_last ? 1 : spatial.count(); }
  int64_t pixel_stride() const { return channels_last ? channels : 1; }
  int64_t At(int64_t image, int64_t channel) const {
    return image * image_stride() + channel * channel_stride();
  }

  bool channels_last;
  int64_t batch, channels;
  Shape spatial;
};

struct IndexRange {
  int64_t size() const { return end - begin; }

  int64_t begin, end;
};

// Tap t of the window at output o reads the input at Source(o, t), which may lie in the padding.
struct WindowAxis {
  int64_t Source(int64_t o, int64_t t) const { return o * stride + t * dilation - before; }
  int64_t extent() const { return (size - 1) * dilation + 1; }

  // The taps of one output, and the outputs of one tap, that read inside the input.
  IndexRange TapsInside(int64_t o) const { return Inside(Source(o, 0), dilation, size); }
  IndexRange OutputsInside(int64_t t) const { return Inside(Source(0, t), stride, output); }

  int64_t input = 1, output = 1;
  int64_t size = 1, stride = 1, dilation = 1, before = 0, after = 0;

 private:
  IndexRange Inside(int64_t first, int64_t step, int64_t count) const {
    const auto below = [&](int64_t limit) {
      return limit <= first ? 0 : std::min(count, (limit - first - 1) / step + 1);
    };
    return {below(0), below(input)};
  }
};

struct SlidingWindow {
  // Reads `stride`, `padding` and, where the operator has them, `dilation` and `ceil_mode`. The
  // stride of an op that has none is the window's size. Sizes may be unknown.
  SlidingWindow(const OpInfo& op, const Shape& input, const Shape& size);

  const WindowAxis& axis(int i) const { return i + 1 == axes ? columns : rows; }
  Shape OutputSizes() const;
  int64_t inputs() const { return rows.input * columns.input; }
  int64_t outputs() const { return rows.output * columns.output; }
  int64_t taps() const { return rows.size * columns.size; }
  bool pads() const { return rows.before + rows.after + columns.before + columns.after > 0; }

  // Calls visit(input pixel, tap) in row-major order for the taps of an output pixel that read
  // inside the input.
  template <typename Visitor>
  void ForEachTap(int64_t output, const Visitor& visit) const {
    const int64_t row = output / columns.output, column = output % columns.output;
    const IndexRange down = rows.TapsInside(row), across = columns.TapsInside(column);
    for (int64_t i = down.begin; i < down.end; ++i) {
      for (int64_t j = across.begin; j < across.end; ++j) {
        visit(rows.Source(row, i) * columns.input + columns.Source(column, j),
              i * columns.size + j);
      }
    }
  }

  int axes;
  WindowAxis rows, columns;  // With one axis, there is a single row.
};

}  // namespace opgrad
