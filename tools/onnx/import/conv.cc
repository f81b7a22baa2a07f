// Convolutions. opgrad's have one or two spatial axes, so any before those are unfolded.

#include <utility>

#include "opgrad/tools/onnx/import/slide.h"

namespace opgrad::onnx {
namespace {

using Slides = std::vector<Slide>;

Slides Inner(const Slides& slides) { return {slides.begin() + 1, slides.end()}; }

Var Forward(Var x, const Var& w, const Var& bias, Slides slides, int64_t groups) {
  if (slides.size() > 2) {
    // Each window joins the batch, and each of its taps the channels.
    const Var windows = MoveAxis(Unfold(x, 2, slides[0]), 2, 1);
    const Var y = Forward(Flatten(Flatten(windows, 2, 3), 0, 1), Flatten(w, 1, 2), bias,
                          Inner(slides), groups);
    return MoveAxis(Reshape(y, Joined({SizesOf(windows, 0, 2), SizesOf(y, 1)})), 1, 2);
  }
  if (!HasKnownPadding(slides)) {
    Sizes before(2, 0), after(2, 0);
    for (Slide& slide : slides) {
      before.push_back(std::exchange(slide.before, 0));
      after.push_back(std::exchange(slide.after, 0));
    }
    x = Pad(x, before, after);
  }
  return Apply(slides.size() == 1 ? "conv1d" : "conv2d", {x, w, bias},
               WindowAttrs(slides).Set("groups", groups));
}

// `size` is that of the result's spatial axes.
Var Transposed(const Var& x, const Var& w, const Var& bias, const Slides& slides, const Sizes& size,
               int64_t groups) {
  if (slides.size() > 2) {
    const Var y = Transposed(Flatten(MoveAxis(x, 2, 1), 0, 1), Flatten(w, 1, 2), {}, Inner(slides),
                             {size.begin() + 1, size.end()}, groups);
    const Sizes shape =
        Joined({{x.size(0), x.size(2), w.size(1) * groups, w.size(2)}, SizesOf(y, 2)});
    return AddBias(Fold(MoveAxis(Reshape(y, shape), 1, 2), 2, slides[0], size[0]), bias);
  }
  Slides unpadded = slides;
  Sizes before(2, 0), after(2, 0);
  for (size_t i = 0; i < slides.size(); ++i) {
    unpadded[i].before = unpadded[i].after = 0;
    before.push_back(-slides[i].before);
    after.push_back(size[i] - unpadded[i].Covered(x.size(2 + i)) + slides[i].before);
  }
  const Var whole = Apply(slides.size() == 1 ? "conv_transpose1d" : "conv_transpose2d", {x, w},
                          WindowAttrs(unpadded).Set("groups", groups));
  return AddBias(PadOrCrop(whole, before, after), bias);
}

Var ConvTranspose(Call& n) {
  const Var x = n[0], w = n[1];
  RequireRank(x, 3);
  RequireRank(w, x.rank(), x.rank());
  Slides slides = ReadSlides(n, SizesOf(w, 2));
  const int64_t axes = std::ssize(slides), groups = n.Int("group", 1);
  const Integers extra = n.Ints("output_padding", Integers(axes)),
                 given = n.Ints("output_shape", {});
  OPGRAD_REQUIRE(extra.size() == axes && (given.empty() || given.size() >= axes),
                 "its output_padding and output_shape need an entry for each spatial axis.");
  if (axes <= 2 && given.empty() && !PadsToSame(n)) {
    return Apply(axes == 1 ? "conv_transpose1d" : "conv_transpose2d", {x, w, n.Optional(2)},
                 WindowAttrs(slides).Set("groups", groups).Set("output_padding", extra));
  }
  Sizes size;
  for (int i = 0; i < axes; ++i) {
    Slide& slide = slides[i];
    if (!given.empty() || PadsToSame(n)) {
      size.push_back(given.empty() ? x.size(2 + i) * slide.stride : given.end()[i - axes]);
      slide.before = slide.after = 0;
      SharePadding(n, Larger(slide.Covered(x.size(2 + i)) + extra[i] - size[i], 0), slide);
    } else {
      size.push_back(slide.Covered(x.size(2 + i)) + extra[i]);
    }
  }
  return Transposed(x, w, n.Optional(2), slides, size, groups);
}

Var Col2Im(Call& n) {
  RequireRank(n[0], 3, 3);
  const Sizes image = n.SizesIn(n[1]), block = n.SizesIn(n[2]);
  OPGRAD_REQUIRE(image.size() == block.size(), "its image and its blocks differ in rank.");
  const Slides slides = ReadSlides(n, block);
  const int axes = static_cast<int>(slides.size());
  Sizes counts;
  for (int i = 0; i < axes; ++i) counts.push_back(slides[i].Count(image[i]));
  const Size channels = n[0].size(1) / Product(block);
  // With the batch and the channels as one axis, five spatial axes fit the limit on ranks.
  Var y = Reshape(n[0], Joined({{n[0].size(0) * channels}, block, counts}));
  for (int i = 0; i < axes; ++i) y = Fold(MoveAxis(y, 1, axes + 1), axes, slides[i], image[i]);
  return Reshape(y, Joined({{n[0].size(0), channels}, image}));
}

const Converters kConvolutions = {
    {"Col2Im", 3, "dilations pads strides", Col2Im},
    {"Conv", 3, kConvAttrs, [](Call& n) { return Convolve(n, n[0], n[1], n.Optional(2)); }},
    {"ConvTranspose", 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
     ConvTranspose},
};

}  // namespace

Var AddBias(const Var& y, const Var& bias) {
  if (bias) RequireRank(bias, 1, 1);
  return bias ? y + AlignAt(bias, 1, y.rank()) : y;
}

Var Convolve(const Call& n, const Var& x, const Var& weight, const Var& bias) {
  return Forward(x, weight, bias, SlidesOver(n, x, SizesOf(weight, 2)), n.Int("group", 1));
}

}  // namespace opgrad::onnx
