// Resize works on one axis at a time: each new pixel is a weighted sum of a few old ones.

#include <algorithm>

#include "opgrad/operators/nn/interpolation.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

constexpr DType kReal = DType::kFloat64;

struct Stretch {
  int64_t axis;
  Size input, output;
  Var scale;       // A float64 scalar.
  Var start, end;  // Of the region, for tf_crop_and_resize.
};

bool IsOld(const Call& n) { return n.opset() < 11 || n.node().type == "Upsample"; }

std::string_view Mapping(const Call& n) {
  if (IsOld(n)) return "asymmetric";
  return n.Choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

// Where each new pixel lies among the old ones.
Var Sources(const Call& n, const Stretch& s) {
  const Var i = Cast(Places(n, s.output), kReal);
  const Var input = n.Constant(s.input, kReal), output = n.Constant(s.output, kReal);
  const std::string_view mapping = Mapping(n);
  if (mapping == "asymmetric") return i / s.scale;
  if (mapping == "tf_half_pixel_for_nn") return (i + 0.5) / s.scale;
  if (mapping == "align_corners") return i * (input - 1) / Maximum(output - 1, 1);
  if (mapping == "tf_crop_and_resize") {
    const Var span = (s.end - s.start) * (input - 1);
    return s.start * (input - 1) + Where(output > 1, i * span / (output - 1), span / 2);
  }
  const Var centre = (i + 0.5) / s.scale - 0.5;
  if (mapping == "pytorch_half_pixel") return Where(output > 1, centre, 0);
  return mapping == "half_pixel" ? centre : centre + (input - output / s.scale) / 2;
}

Var Nearest(const Call& n, const Stretch& s, const Var& source) {
  if (IsOld(n)) return Where(s.scale < 1, Ceil(source), Floor(source));
  const std::string_view how =
      n.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (how == "round_prefer_floor") return Ceil(source - 0.5);
  if (how == "round_prefer_ceil") return Floor(source + 0.5);
  return how == "floor" ? Floor(source) : Ceil(source);
}

Var Pick(const Var& x, const Stretch& s, const Var& places) {
  return Gather(x, Clip(Cast(places, DType::kInt64), 0, s.input - 1), s.axis);
}

Var Blend(const Call& n, const Var& x, const Stretch& s, const Var& source, bool cubic) {
  const int radius = cubic ? 2 : 1;
  const bool antialias = n.Bool("antialias"), only_inside = n.Bool("exclude_outside");
  // Against aliasing, the filter widens as much as the axis shrinks.
  const Var shrink = antialias ? Minimum(s.scale, 1) : n.Constant(1, kReal);
  const Size reach = antialias ? n.SizeIn(Cast(Ceil(radius / shrink), DType::kInt64)) : radius;
  const Var places =
      Floor(source) + Unsqueeze(Cast(Arange(n.program(), 1 - reach, reach + 1), kReal), 1);
  const Var distance = Abs(places - source) * shrink;
  Var weights =
      cubic ? CubicWeight(distance, n.Float("cubic_coeff_a", -0.75)) : Maximum(1 - distance, 0);
  if (only_inside) weights = Where(LogicalAnd(places >= 0, places < s.input), weights, 0);
  if (antialias || only_inside) weights = weights / Sum(weights, 0);
  weights = As(weights, x.dtype());
  if (antialias) return Sum(Pick(x, s, places) * AlignAt(weights, s.axis, x.rank() + 1), s.axis);
  // Tap by tap, the sum fuses into one pass.
  Var y;
  for (int tap = 0; tap < 2 * radius; ++tap) {
    const Var term =
        Pick(x, s, Gather(places, tap)) * AlignAt(Gather(weights, tap), s.axis, x.rank());
    y = y ? y + term : term;
  }
  return y;
}

void ScaleBy(const Call& n, const std::vector<double>& scales, std::vector<Stretch>& stretches) {
  OPGRAD_REQUIRE(scales.size() == stretches.size(), "it has ", scales.size(), " scales for ",
                 stretches.size(), " axes.");
  for (size_t i = 0; i < scales.size(); ++i) {
    Stretch& s = stretches[i];
    OPGRAD_REQUIRE(scales[i] > 0, "its scale ", scales[i], " is not positive.");
    s.scale = n.Constant(scales[i], kReal);
    if (scales[i] == 1) continue;
    // In float32, where 0.7 of 10 is 7.
    s.output = n.SizeIn(Cast(n.Constant(s.input, DType::kFloat32) * scales[i], DType::kInt64));
  }
}

void SizeTo(const Call& n, const Sizes& sizes, std::vector<Stretch>& stretches) {
  OPGRAD_REQUIRE(sizes.size() == stretches.size(), "it has ", sizes.size(), " sizes for ",
                 stretches.size(), " axes.");
  const std::string_view policy =
      n.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  Var common;
  for (size_t i = 0; i < sizes.size(); ++i) {
    Stretch& s = stretches[i];
    s.output = sizes[i];
    s.scale =
        AreSame(s.output, s.input) ? n.Constant(1, kReal) : n.Constant(s.output, kReal) / s.input;
    common = !common                  ? s.scale
             : policy == "not_larger" ? Minimum(common, s.scale)
                                      : Maximum(common, s.scale);
  }
  if (policy == "stretch") return;
  for (Stretch& s : stretches) {
    s.scale = common;
    s.output = n.SizeIn(Cast(common * s.input + 0.5, DType::kInt64));
  }
}

std::vector<Stretch> ReadStretches(const Call& n) {
  std::vector<Stretch> stretches;
  for (int64_t axis : NormalizeAxes(n.Ints("axes", AxisRange(0, n[0].rank())), n[0].rank())) {
    stretches.push_back({axis, n.SizeOf(n[0], axis), n.SizeOf(n[0], axis)});
  }
  if (n.Given("scales")) {
    ScaleBy(n, n.Attr("scales", NodeAttr::kFloats).floats, stretches);
  } else if (n.Has(3) && n[3].shape().count() != 0) {
    SizeTo(n, n.SizesIn(n[3]), stretches);
  } else {
    ScaleBy(n, n.Require(n[IsOld(n) ? 1 : 2], "its scales").ToVector(), stretches);
  }
  for (size_t i = 0; Mapping(n) == "tf_crop_and_resize" && i < stretches.size(); ++i) {
    stretches[i].start = Cast(Gather(n[1], i), kReal);
    stretches[i].end = Cast(Gather(n[1], stretches.size() + i), kReal);
  }
  return stretches;
}

Var Resize(Call& n) {
  const std::string_view mode = n.Choice("mode", {"nearest", "linear", "cubic"});
  const bool rounds = mode != "nearest" && !IsFloat(n[0].dtype());
  Var y = rounds ? Cast(n[0], kReal) : n[0], inside;
  std::vector<Stretch> stretches = ReadStretches(n);
  // The last axis is gathered an element at a time, which is best done before the rest grow.
  std::ranges::sort(stretches, std::greater(), &Stretch::axis);
  for (const Stretch& s : stretches) {
    const std::optional<Tensor> scale = n.Find(s.scale);
    if (!s.start && scale && scale->item() == 1) continue;
    const Var source = Sources(n, s);
    y = mode == "nearest" ? Pick(y, s, Nearest(n, s, source))
                          : Blend(n, y, s, source, mode == "cubic");
    if (!s.start) continue;
    const Var here = AlignAt(LogicalAnd(source >= 0, source <= s.input - 1), s.axis, y.rank());
    inside = inside ? LogicalAnd(inside, here) : here;
  }
  if (inside) y = Where(inside, y, n.Float("extrapolation_value", 0));
  if (!rounds) return y;
  const std::optional<IntegerRange> range = NarrowRange(n.ElementAt(0));
  return Cast(range ? Clip(Round(y), range->min, range->max) : Round(y), n[0].dtype());
}

const Converters kResizes = {
    {"Resize", 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     Resize},
    {"Upsample", 2, "mode scales", Resize},
};

}  // namespace
}  // namespace opgrad::onnx
