#pragma once

#include "opgrad/tools/onnx/import/sizes.h"

// Sliding windows, as convolution and pooling nodes describe them.
namespace opgrad::onnx {

// Along one axis.
struct Slide {
  Size extent() const { return (size - 1) * dilation + 1; }

  // The number of windows over `input` elements.
  Size Count(const Size& input) const;

  // The `input` that `count` windows cover exactly.
  Size Covered(const Size& count) const;

  // For each of `count` windows, the place of each tap in the padded axis: [count, size].
  Var Taps(const Program& program, const Size& count) const;

  Size size = 1;
  int64_t stride = 1, dilation = 1;
  Size before = 0, after = 0;
  bool ceil_mode = false;
};

// From a node's strides, dilations, pads and ceil_mode, for windows of these sizes.
std::vector<Slide> ReadSlides(const Call& n, const Sizes& sizes);

// The same over the spatial axes of `x`, with the padding that auto_pad asks for.
std::vector<Slide> SlidesOver(const Call& n, const Var& x, const Sizes& sizes);

// Sets the padding at both ends from their sum, as auto_pad shares it out.
void SharePadding(const Call& n, const Size& total, Slide& slide);
bool PadsToSame(const Call& n);

// The attributes stride, dilation and padding of one of opgrad's operators. The padding is known.
Attrs WindowAttrs(const std::vector<Slide>& slides);
bool HasKnownPadding(const std::vector<Slide>& slides);

// `x` with two axes in place of `axis`: the windows, and their taps. The padding holds `padding`,
// and what ceil_mode adds behind it holds `beyond`.
Var Unfold(const Var& x, int axis, const Slide& slide, double padding = 0, double beyond = 0);

// The transpose of Unfold, for a result of `size` along the axis: taps that meet add up.
Var Fold(const Var& windows, int axis, const Slide& slide, const Size& size);

// A Conv node's attributes, applied to these operands. `bias` may be empty.
Var Convolve(const Call& n, const Var& x, const Var& weight, const Var& bias);

// Along the channels. `bias` may be empty.
Var AddBias(const Var& y, const Var& bias);

inline constexpr const char* kConvAttrs = "auto_pad dilations group kernel_shape pads strides";

}  // namespace opgrad::onnx
