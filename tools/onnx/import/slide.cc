#include "opgrad/tools/onnx/import/slide.h"

#include <algorithm>

namespace opgrad::onnx {
namespace {

Integers Steps(const Call& n, std::string_view name, size_t count, int64_t least) {
  Integers values = n.Ints(name, {});
  if (values.empty()) values.assign(count, least);
  const auto fits = [&](int64_t value) { return value >= least && value <= INT32_MAX; };
  OPGRAD_REQUIRE(values.size() == count && std::ranges::all_of(values, fits), "its ", name, " are ",
                 values, "; it needs ", count, " of them, from ", least, " up.");
  return values;
}

std::string_view AutoPad(const Call& n) {
  return n.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
}

}  // namespace

Size Slide::Count(const Size& input) const {
  const Size room = input + before + after - extent();
  if (!ceil_mode) return room / stride + 1;
  // No window starts behind the input.
  return -Larger(-((room + (stride - 1)) / stride), -((input + before - 1) / stride)) + 1;
}

Size Slide::Covered(const Size& count) const {
  return (count - 1) * stride + extent() - before - after;
}

Var Slide::Taps(const Program& program, const Size& count) const {
  return Unsqueeze(Arange(program, 0, count) * stride, 1) + Arange(program, 0, size) * dilation;
}

std::vector<Slide> ReadSlides(const Call& n, const Sizes& sizes) {
  const size_t axes = sizes.size();
  const Integers strides = Steps(n, "strides", axes, 1), dilations = Steps(n, "dilations", axes, 1);
  const bool explicit_pads = AutoPad(n) == "NOTSET";
  const Integers pads = explicit_pads ? Steps(n, "pads", 2 * axes, 0) : Integers(2 * axes);
  std::vector<Slide> slides;
  for (size_t i = 0; i < axes; ++i) {
    OPGRAD_REQUIRE(!sizes[i].known() || sizes[i].value() > 0, "its window is empty.");
    slides.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[axes + i],
                      explicit_pads && n.Bool("ceil_mode")});
  }
  return slides;
}

bool PadsToSame(const Call& n) { return AutoPad(n).starts_with("SAME"); }

void SharePadding(const Call& n, const Size& total, Slide& slide) {
  slide.before = AutoPad(n) == "SAME_UPPER" ? total / 2 : total - total / 2;
  slide.after = total - slide.before;
}

std::vector<Slide> SlidesOver(const Call& n, const Var& x, const Sizes& sizes) {
  RequireRank(x, 3);
  RequireRank(x, 2 + std::ssize(sizes), 2 + std::ssize(sizes));
  std::vector<Slide> slides = ReadSlides(n, sizes);
  for (size_t i = 0; PadsToSame(n) && i < slides.size(); ++i) {
    Slide& slide = slides[i];
    const Size input = slide.stride == 1 ? 1 : x.size(2 + i);  // Any size then needs the same.
    SharePadding(n, Larger(slide.Covered((input + (slide.stride - 1)) / slide.stride) - input, 0),
                 slide);
  }
  return slides;
}

bool HasKnownPadding(const std::vector<Slide>& slides) {
  return std::ranges::all_of(slides,
                             [](const Slide& s) { return s.before.known() && s.after.known(); });
}

Attrs WindowAttrs(const std::vector<Slide>& slides) {
  Integers stride, dilation, before, after;
  for (const Slide& slide : slides) {
    stride.push_back(slide.stride);
    dilation.push_back(slide.dilation);
    before.push_back(slide.before.value());
    after.push_back(slide.after.value());
  }
  if (before != after) before.insert(before.end(), after.begin(), after.end());
  Attrs attrs = {{"stride", stride}, {"padding", before}};
  return std::ranges::max(dilation) == 1 ? attrs : attrs.Set("dilation", dilation);
}

Var Unfold(const Var& x, int axis, const Slide& slide, double padding, double beyond) {
  Var padded = PadAxis(x, axis, slide.before, slide.after, padding);
  if (slide.ceil_mode) padded = PadAxis(padded, axis, 0, slide.stride - 1, beyond);
  return Gather(padded, slide.Taps(x.program(), slide.Count(x.size(axis))), axis);
}

Var Fold(const Var& windows, int axis, const Slide& slide, const Size& size) {
  const Size count = windows.size(axis), covered = slide.Covered(count);
  const Sizes shape = Joined({SizesOf(windows, 0, axis),
                              {covered + slide.before + slide.after},
                              SizesOf(windows, axis + 2)});
  const Var padded = ScatterAdd(FillConstant(windows.program(), shape, 0, windows.dtype()),
                                slide.Taps(windows.program(), count), windows, axis);
  return PadAxis(padded, axis, -slide.before, size - covered - slide.after);
}

}  // namespace opgrad::onnx
