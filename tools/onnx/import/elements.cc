#include "opgrad/tools/onnx/import/elements.h"

#include "opgrad/operators/math/bits.h"
#include "opgrad/tools/onnx/import/converter.h"

namespace opgrad::onnx {
namespace {

Values CastInput(const Call& n, Element element) {
  return {{n.ElementAt(0) == element ? n[0] : CastTo(n[0], element), element}};
}

const Converters kCasts = {
    {"Cast", 1, "to saturate round_mode",
     [](Call& n) { return CastInput(n, n.ElementAttr("to", Element::kUndefined)); }},
    {"CastLike", 2, "saturate round_mode", [](Call& n) { return CastInput(n, n.ElementAt(1)); }},
};

}  // namespace

std::optional<IntegerRange> NarrowRange(Element element) {
  if (element == Element::kUint8) return IntegerRange{0, UINT8_MAX};
  if (element == Element::kInt8) return IntegerRange{INT8_MIN, INT8_MAX};
  if (element == Element::kUint16) return IntegerRange{0, UINT16_MAX};
  if (element == Element::kInt16) return IntegerRange{INT16_MIN, INT16_MAX};
  return std::nullopt;
}

Var Wrapped(const Var& x, Element element) {
  const std::optional<IntegerRange> range = NarrowRange(element);
  if (!range || x.dtype() == DType::kUint8) return x;
  return BitwiseAnd(x - range->min, range->max - range->min) + range->min;
}

Var As(const Var& x, DType dtype) { return x.dtype() == dtype ? x : Cast(x, dtype); }

Var CastTo(const Var& x, Element element) {
  const Var carried = As(x, Carrier(element));
  if (element != Element::kFloat16 && element != Element::kBfloat16)
    return Wrapped(carried, element);
  // The gradient passes a cast unchanged. The difference and the sum are both exact.
  const Var rounded = RoundToFormat(carried, ToString(element));
  return Where(IsFinite(carried), carried + StopGradient(rounded - carried), carried);
}

}  // namespace opgrad::onnx
