// Windows and Fourier transforms. A transform is a product with its matrix, in float64.

#include <numbers>

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/slide.h"

namespace opgrad::onnx {
namespace {

constexpr DType kReal = DType::kFloat64;
constexpr double kTurn = 2 * std::numbers::pi;

// a - b cos(t) + c cos(2 t), over one turn of t.
Values CosineWindow(const Call& n, double a, double b, double c) {
  const Size size = n.SizeIn(n[0]);
  const Var t = Cast(Places(n, size), kReal) * kTurn / (n.Bool("periodic", true) ? size : size - 1);
  const Element element = n.ElementAttr("output_datatype", Element::kFloat32);
  return {{CastTo(a - b * Cos(t) + c * Cos(2 * t), element), element}};
}

Values Hamming(Call& n) {
  if (n.opset() < 29) return CosineWindow(n, 25.0 / 46, 21.0 / 46, 0);
  return CosineWindow(n, n.Float("alpha", 0.54), n.Float("beta", 0.46), 0);
}

// Of x, [..., points, 1 or 2 parts], cut or padded to `length` points.
Var Transform(const Call& n, const Var& x, const Size& length, bool inverse, bool onesided) {
  const Size half = length / 2 + 1;
  const Size inputs = onesided && inverse ? half : length,
             outputs = onesided && !inverse ? half : length;
  const int64_t parts = n.Require(x.size(-1), "whether its input is complex");
  OPGRAD_REQUIRE(parts == 1 || parts == 2, "the last size of its input must be 1 or 2.");
  const Var fitted = Cast(PadAxis(x, -2, 0, inputs - x.size(-2)), kReal);
  const Var j = Unsqueeze(Places(n, inputs), 1);
  const Var angle =
      Cast(Remainder(j * Places(n, outputs), length), kReal) * (inverse ? kTurn : -kTurn) / length;
  Var weight = inverse ? 1 / n.Constant(length, kReal) : n.Constant(1, kReal);
  // A frequency that is left out counts through its mirror image.
  if (onesided && inverse) weight = Where(Equal(Remainder(2 * j, length), 0), weight, 2 * weight);
  const Var cos = Cos(angle) * weight, sin = Sin(angle) * weight;
  Var real = MatMul(Gather(fitted, 0, -1), cos), imaginary = MatMul(Gather(fitted, 0, -1), sin);
  if (parts == 2) {
    real = real - MatMul(Gather(fitted, 1, -1), sin);
    imaginary = imaginary + MatMul(Gather(fitted, 1, -1), cos);
  }
  return Cast(onesided && inverse ? Unsqueeze(real, -1) : Stack({real, imaginary}, -1), x.dtype());
}

Var Dft(Call& n) {
  const int64_t axis = n.Has(2) ? n.Require(n[2], "its axis").item<int64_t>()
                                : n.Int("axis", n.opset() < 20 ? 1 : -2);
  OPGRAD_REQUIRE(NormalizeAxis(axis, n[0].rank()) < n[0].rank() - 1,
                 "its axis must not be the last.");
  const bool inverse = n.Bool("inverse"), onesided = n.Bool("onesided");
  const Size points = n[0].size(axis);
  const Size length = n.Has(1) ? n.SizeIn(n[1]) : inverse && onesided ? (points - 1) * 2 : points;
  return MoveAxis(Transform(n, MoveAxis(n[0], axis, -2), length, inverse, onesided), -2, axis);
}

Var Stft(Call& n) {
  RequireRank(n[0], 2, 3);
  const Var signal = AlignAt(n[0], 0, 3);
  const Size length = n.Has(3) ? n.SizeIn(n[3]) : n.Has(2) ? n[2].size(0) : signal.size(1);
  const int64_t step = n.Require(n[1], "its frame_step").item<int64_t>();
  OPGRAD_REQUIRE(step > 0, "its frame_step must be positive.");
  const Var frames = Unfold(signal, 1, {.size = length, .stride = step});
  return Transform(n, n.Has(2) ? frames * Unsqueeze(n[2], 1) : frames, length, false,
                   n.Bool("onesided", true));
}

// Triangles whose corners are evenly spaced in mels, and rounded down to frequency bins.
Values MelWeights(Call& n) {
  const auto scalar = [&](size_t input) { return Cast(Reshape(n[input], {}), kReal); };
  const Size bands = n.SizeIn(n[0]), length = n.SizeIn(n[1]);
  const Var low = Log1p(scalar(3) / 700), step = (Log1p(scalar(4) / 700) - low) / (bands + 2);
  const auto corner = [&](int which) {
    const Var hertz = 700 * Expm1(low + Cast(Places(n, bands) + which, kReal) * step);
    return FloorDivide(hertz * (length + 1), scalar(2));
  };
  const Var left = corner(0), peak = corner(1), right = corner(2);
  const Var bin = Unsqueeze(Cast(Places(n, length / 2 + 1), kReal), 1);
  const Var slope = Where(bin < peak, (bin - left) / (peak - left), (right - bin) / (right - peak));
  const Element element = n.ElementAttr("output_datatype", Element::kFloat32);
  return {{CastTo(Where(Equal(bin, peak), 1, Maximum(slope, 0)), element), element}};
}

const Converters kSignals = {
    {"BlackmanWindow", 1, "output_datatype periodic",
     [](Call& n) { return CosineWindow(n, 0.42, 0.5, 0.08); }},
    {"DFT", 3, "axis inverse onesided", Dft},
    {"HammingWindow", 1, "alpha beta output_datatype periodic", Hamming},
    {"HannWindow", 1, "output_datatype periodic",
     [](Call& n) { return CosineWindow(n, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", 5, "output_datatype", MelWeights},
    {"STFT", 4, "onesided", Stft},
};

}  // namespace
}  // namespace opgrad::onnx
