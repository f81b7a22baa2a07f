// Pooling. What opgrad's operators do not cover is reduced one axis at a time.

#include <algorithm>
#include <cfloat>

#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/slide.h"

namespace opgrad::onnx {
namespace {

using Slides = std::vector<Slide>;

Slides PoolSlides(const Call& n) { return SlidesOver(n, n[0], ToSizes(n.Ints("kernel_shape"))); }

bool HasOperator(const Slides& slides) {
  bool fits = slides.size() <= 2 && HasKnownPadding(slides);
  for (const Slide& s : slides) {
    fits = fits && std::max(s.before.value(), s.after.value()) < s.extent().value();
  }
  return fits;
}

Attrs PoolAttrs(const Call& n, const Slides& slides) {
  return WindowAttrs(slides)
      .Set("kernel_size", n.Ints("kernel_shape"))
      .Set("ceil_mode", slides[0].ceil_mode);
}

Var EachAxis(std::string_view reduction, Var x, const Slides& slides, double padding = 0) {
  for (int axis = 2; axis < x.rank(); ++axis) {
    x = Apply(reduction, {Unfold(x, axis, slides[axis - 2], padding, padding)},
              {{"axis", axis + 1}});
  }
  return x;
}

// Places in the whole flattened input, whose images may count as column-major.
Var MaxIndices(const Call& n, const Slides& slides) {
  const int rank = n[0].rank();
  const bool by_column = n.Bool("storage_order");
  Integers order = AxisRange(0, rank);
  if (by_column) std::reverse(order.begin() + 2, order.end());
  Sizes stored;
  for (int64_t axis : order) stored.push_back(n[0].size(axis));
  Var places = Transpose(Reshape(Places(n, n[0].count()), stored), order);
  // Padding must lose to any value. From the last axis back, the first in row-major order wins.
  Var values = Maximum(As(n[0], DType::kFloat64), -DBL_MAX);
  for (int axis = rank - 1; axis >= 2; --axis) {
    const Var windows = Unfold(values, axis, slides[axis - 2], -INFINITY, -INFINITY);
    const Var best = ArgMax(windows, axis + 1, true);
    values = Squeeze(TakeAlongAxis(windows, best, axis + 1), axis + 1);
    places =
        Squeeze(TakeAlongAxis(Unfold(places, axis, slides[axis - 2]), best, axis + 1), axis + 1);
  }
  return places;
}

Values MaxPool(Call& n) {
  const Slides slides = PoolSlides(n);
  const DType dtype = n[0].dtype();
  const double least = IsFloat(dtype) ? -INFINITY : dtype == DType::kUint8 ? 0 : INT8_MIN;
  const Var y = HasOperator(slides) ? Apply(slides.size() == 1 ? "max_pool1d" : "max_pool2d",
                                            {n[0]}, PoolAttrs(n, slides))
                                    : EachAxis("max", n[0], slides, least);
  return n.Wants(1) ? Values{y, MaxIndices(n, slides)} : Values{y};
}

Var AveragePool(Call& n) {
  const Slides slides = PoolSlides(n);
  const bool counts_padding = n.Bool("count_include_pad");
  const bool dilated = std::ranges::any_of(slides, [](const Slide& s) { return s.dilation > 1; });
  if (HasOperator(slides) && !dilated) {
    return Apply(slides.size() == 1 ? "avg_pool1d" : "avg_pool2d", {n[0]},
                 PoolAttrs(n, slides).Set("count_include_pad", counts_padding));
  }
  OPGRAD_REQUIRE(!counts_padding || !slides[0].ceil_mode || !dilated,
                 "dilations with both ceil_mode and count_include_pad are not supported: ONNX's "
                 "reference and ONNX Runtime divide by different counts.");
  Var y = EachAxis("sum", n[0], slides);
  for (int axis = 2; axis < y.rank(); ++axis) {
    const Var ones = FillConstant(n.program(), {n[0].size(axis)}, 1, y.dtype());
    const Var counts = Sum(Unfold(ones, 0, slides[axis - 2], counts_padding ? 1 : 0), 1);
    y = y / AlignAt(counts, axis, y.rank());
  }
  return y;
}

Var LpPool(Call& n) {
  const auto p = static_cast<double>(n.Int("p", 2));
  return Pow(EachAxis("sum", Pow(Abs(n[0]), p), PoolSlides(n)), 1 / p);
}

Var GlobalLpPool(Call& n) {
  // In float64, since the squares of large or small floats are none.
  const Var norm =
      Norm(Cast(n[0], DType::kFloat64), AxisRange(2, n[0].rank()), true, n.Int("p", 2));
  return Cast(norm, n[0].dtype());
}

Var MaxUnpool(Call& n) {
  const Slides slides = PoolSlides(n);
  Sizes shape = n.Has(2) ? n.SizesIn(n[2]) : SizesOf(n[0], 0, 2);
  for (size_t i = 0; !n.Has(2) && i < slides.size(); ++i) {
    shape.push_back(slides[i].Covered(n[0].size(2 + i)));
  }
  const Var zeros = FillConstant(n.program(), {Product(shape)}, 0, n[0].dtype());
  return Reshape(Scatter(zeros, n[1], n[0]), shape);
}

const Converters kPools = {
    {"AveragePool", 1, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     AveragePool},
    {"GlobalAveragePool", 1, "global_avg_pool"},
    {"GlobalLpPool", 1, "p", GlobalLpPool},
    {"GlobalMaxPool", 1, "global_max_pool"},
    {"LpPool", 1, "auto_pad ceil_mode dilations kernel_shape p pads strides", LpPool},
    {"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", MaxPool},
    {"MaxUnpool", 3, "kernel_shape pads strides", MaxUnpool},
};

}  // namespace
}  // namespace opgrad::onnx
