// Quantised tensors. Products of integers are taken in float64, which holds them exactly.

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/slide.h"

namespace opgrad::onnx {
namespace {

// A scale or zero point for all of x, for each entry of an axis, or for each block along it.
Var Spread(const Call& n, const Var& setting, const Var& x, int64_t axis) {
  if (setting.shape().count() == 1) return Reshape(setting, {});
  const int along = NormalizeAxis(axis, x.rank());
  const int64_t block = n.Int("block_size", 0);
  if (block > 0) return Gather(setting, FloorDivide(Places(n, x.size(along)), block), along);
  return setting.rank() == 1 ? AlignAt(setting, along, x.rank()) : setting;
}

// An input in `dtype`, less the zero point in the input `zero`.
Var Centred(const Call& n, size_t input, size_t zero, int64_t axis, DType dtype = DType::kFloat64) {
  const Var x = As(n[input], dtype);
  return n.Has(zero) ? x - Spread(n, As(n[zero], dtype), x, axis) : x;
}

// `zero` may be empty.
Value Quantised(const Var& scaled, const Var& zero, Element element, bool saturate = true) {
  const auto shifted = [&](const Var& x) { return zero ? x + As(zero, x.dtype()) : x; };
  if (IsFloat(Carrier(element))) return {CastTo(shifted(scaled), element, saturate), element};
  const std::optional<IntegerRange> range = NarrowRange(element);
  OPGRAD_REQUIRE(range, "quantising to ", element, " is not supported.");
  return {Cast(Clip(shifted(Round(scaled)), range->min, range->max), Carrier(element)), element};
}

Values Quantize(Call& n) {
  const int64_t axis = n.Int("axis", 1);
  const Element precision = n.ElementAttr("precision", n.ElementAt(1));
  const Var scale = Spread(n, CastTo(n[1], precision), n[0], axis);
  return {Quantised(CastTo(CastTo(n[0], precision) / scale, precision),
                    n.Has(2) ? Spread(n, n[2], n[0], axis) : Var(),
                    n.Has(2) ? n.ElementAt(2) : n.ElementAttr("output_dtype", Element::kUint8),
                    n.Bool("saturate", true))};
}

Values Dequantize(Call& n) {
  const int64_t axis = n.Int("axis", 1);
  const Element element = n.ElementAttr("output_dtype", n.ElementAt(1));
  const DType dtype = Carrier(element);
  return {{Centred(n, 0, 2, axis, dtype) * Spread(n, As(n[1], dtype), n[0], axis), element}};
}

Values QuantizeByRange(Call& n) {
  const Var least = Minimum(Min(n[0]), 0), range = Maximum(Max(n[0]), 0) - least;
  const Var scale = Where(range > 0, range / UINT8_MAX, 1);
  const Value zero = Quantised(-least / scale, {}, Element::kUint8);
  return {Quantised(n[0] / scale, zero.var, Element::kUint8), scale, zero};
}

Values AsInt32(const Var& x) { return {{Cast(x, DType::kInt32), Element::kInt32}}; }

// `sums` has a row for each of the first operand's scales along `first`, and likewise `second`.
Values Requantised(const Call& n, const Var& sums, int64_t first, int64_t second) {
  const auto scale = [&](size_t input, int64_t axis) {
    return Spread(n, As(n[input], DType::kFloat32), sums, axis);
  };
  const Var factor = Cast(scale(1, first) * scale(4, second) / scale(6, first), DType::kFloat64);
  return {Quantised(sums * factor, Spread(n, n[7], sums, first), n.ElementAt(7))};
}

Values QuantisedConv(Call& n) {
  const Var bias = n.Has(8) ? Cast(n[8], DType::kFloat64) : Var();
  return Requantised(n, Convolve(n, Centred(n, 0, 2, 1), Centred(n, 3, 5, 0), bias), 1, 1);
}

const Converters kQuantisation = {
    {"ConvInteger", 4, kConvAttrs,
     [](Call& n) { return AsInt32(Convolve(n, Centred(n, 0, 2, 1), Centred(n, 1, 3, 0), {})); }},
    {"DequantizeLinear", 3, "axis block_size output_dtype", Dequantize},
    {"DynamicQuantizeLinear", 1, "", QuantizeByRange},
    {"MatMulInteger", 4, "",
     [](Call& n) { return AsInt32(MatMul(Centred(n, 0, 2, -2), Centred(n, 1, 3, -1))); }},
    {"QLinearConv", 9, kConvAttrs, QuantisedConv},
    {"QLinearMatMul", 8, "",
     [](Call& n) {
       return Requantised(n, MatMul(Centred(n, 0, 2, -2), Centred(n, 3, 5, -1)), -2, -1);
     }},
    {"QuantizeLinear", 3, "axis block_size output_dtype precision saturate", Quantize},
};

}  // namespace
}  // namespace opgrad::onnx
