#include "opgrad/tools/onnx/import/elements.h"

#include "opgrad/operators/math/bits.h"
#include "opgrad/operators/math/float_formats.h"
#include "opgrad/tools/onnx/import/converter.h"

namespace opgrad::onnx {
namespace {

Values CastInput(const Call& n, Element element) {
  if (n.ElementAt(0) == element) return {{n[0], element}};
  OPGRAD_REQUIRE(!IsFloat(n[0].dtype()) || !NarrowRange(element) || BitsOf(element) >= 8,
                 "a cast from a float to ", element,
                 " is not supported: ONNX defines it for almost no value. Use QuantizeLinear.");
  return {{CastTo(n[0], element, n.Bool("saturate", true)), element}};
}

Values Reinterpret(Call& n) {
  const Element from = n.ElementAt(0), to = n.ElementAttr("to", Element::kUndefined);
  const DType dtype = Carrier(to);
  OPGRAD_REQUIRE(BitsOf(from) == BitsOf(to) && !FindFloatFormat(ToString(from)) &&
                     !FindFloatFormat(ToString(to)),
                 "reading ", from, " as ", to, " is not supported.");
  // A cast between integers keeps their low bits.
  const DType whole = BitsOf(to) == 64 ? DType::kInt64 : DType::kInt32;
  const Var bits = IsFloat(n[0].dtype()) ? BitCast(n[0], whole) : n[0];
  return {{IsFloat(dtype) ? BitCast(As(bits, whole), dtype) : CastTo(bits, to), to}};
}

const Converters kCasts = {
    {"BitCast", 1, "to", Reinterpret},
    {"Cast", 1, "to saturate round_mode",
     [](Call& n) { return CastInput(n, n.ElementAttr("to", Element::kUndefined)); }},
    {"CastLike", 2, "saturate round_mode", [](Call& n) { return CastInput(n, n.ElementAt(1)); }},
};

}  // namespace

Var Wrapped(const Var& x, Element element) {
  const std::optional<IntegerRange> range = NarrowRange(element);
  if (!range || x.dtype() == DType::kUint8) return x;
  return BitwiseAnd(x - range->min, range->max - range->min) + range->min;
}

Var As(const Var& x, DType dtype) { return x.dtype() == dtype ? x : Cast(x, dtype); }

Var CastTo(const Var& x, Element element, bool saturate) {
  const FloatFormat* format = FindFloatFormat(ToString(element));
  if (format == nullptr) return Wrapped(As(x, Carrier(element)), element);
  Var real = IsFloat(x.dtype()) ? x : Cast(x, DType::kFloat32);
  if (saturate && BitsOf(element) == 8) real = Clip(real, -format->largest, format->largest);
  // The gradient passes a cast unchanged.
  const Var zero = Where(IsFinite(real), real - StopGradient(real), 0);
  return As(RoundToFormat(real, format->name) + zero, Carrier(element));
}

}  // namespace opgrad::onnx
