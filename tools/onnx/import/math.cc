// Arithmetic, comparisons and logic, element by element.

#include "opgrad/operators/math/math.h"

#include "opgrad/operators/math/bits.h"
#include "opgrad/tools/onnx/import/converter.h"
#include "opgrad/tools/onnx/import/elements.h"

namespace opgrad::onnx {
namespace {

// Integers round toward zero.
Var Div(Call& n) {
  return IsFloat(n[0].dtype()) ? n[0] / n[1] : FloorDivide(n[0] - Fmod(n[0], n[1]), n[1]);
}

Var Power(Call& n) {
  const DType dtype = n[0].dtype();
  if (!IsFloat(dtype) && IsFloat(n[1].dtype())) {
    return Cast(Pow(Cast(n[0], DType::kFloat64), As(n[1], DType::kFloat64)), dtype);
  }
  return Pow(n[0], As(n[1], dtype));
}

Var Combine(const Call& n, std::string_view op) {
  Var result;
  for (const Var& x : n.Tensors()) result = result ? Apply(op, {result, x}) : x;
  return result;
}

Var ClipInput(Call& n) {
  const auto bound = [&](size_t input, std::string_view attr) {
    return n.Given(attr) ? n.Constant(n.Float(attr, 0), n[0].dtype()) : n.Optional(input);
  };
  return Clip(n[0], bound(1, "min"), bound(2, "max"));
}

Var IsInfinite(Call& n) {
  const bool negative = n.Bool("detect_negative", true), positive = n.Bool("detect_positive", true);
  if (negative == positive) return LogicalAnd(IsInf(n[0]), positive);
  return Equal(n[0], positive ? INFINITY : -INFINITY);
}

Var Shift(Call& n) {
  n.Attr("direction", NodeAttr::kString);
  return n.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? LeftShift(n[0], n[1])
                                                            : RightShift(n[0], n[1]);
}

Var ErfOfAny(Call& n) {
  return IsFloat(n[0].dtype()) ? Erf(n[0]) : Cast(Erf(Cast(n[0], DType::kFloat64)), n[0].dtype());
}

const Converters kMath = {
    {"Abs", 1, "abs"},
    {"Acos", 1, "acos"},
    {"Acosh", 1, "acosh"},
    {"Add", 2, "add"},
    {"And", 2, "logical_and"},
    {"Asin", 1, "asin"},
    {"Asinh", 1, "asinh"},
    {"Atan", 1, "atan"},
    {"Atanh", 1, "atanh"},
    {"BitShift", 2, "direction", Shift},
    {"BitwiseAnd", 2, "bitwise_and"},
    {"BitwiseNot", 1, "", [](Call& n) { return -n[0] - 1; }},
    {"BitwiseOr", 2, "bitwise_or"},
    {"BitwiseXor", 2, "bitwise_xor"},
    {"Ceil", 1, "ceil"},
    {"Clip", 3, "min max", ClipInput},
    {"Cos", 1, "cos"},
    {"Cosh", 1, "cosh"},
    {"Div", 2, "", Div},
    {"Equal", 2, "equal"},
    {"Erf", 1, "", ErfOfAny},
    {"Exp", 1, "exp"},
    {"Expm1", 1, "expm1"},
    {"Floor", 1, "floor"},
    {"Greater", 2, "greater"},
    {"GreaterOrEqual", 2, "greater_equal"},
    {"IsInf", 1, "detect_negative detect_positive", IsInfinite},
    {"IsNaN", 1, "isnan"},
    {"Less", 2, "less"},
    {"LessOrEqual", 2, "less_equal"},
    {"Log", 1, "log"},
    {"Log1p", 1, "log1p"},
    {"Max", kAnyNumber, "", [](Call& n) { return Combine(n, "maximum"); }},
    {"Mean", kAnyNumber, "", [](Call& n) { return Combine(n, "add") / n.inputs().size(); }},
    {"Min", kAnyNumber, "", [](Call& n) { return Combine(n, "minimum"); }},
    {"Mod", 2, "fmod", [](Call& n) { return Combine(n, n.Bool("fmod") ? "fmod" : "remainder"); }},
    {"Mul", 2, "multiply"},
    {"Neg", 1, "negative"},
    {"Not", 1, "logical_not"},
    {"Or", 2, "logical_or"},
    {"Pow", 2, "", Power},
    {"Reciprocal", 1, "reciprocal"},
    {"Round", 1, "round"},
    {"Sign", 1, "sign"},
    {"Sin", 1, "sin"},
    {"Sinh", 1, "sinh"},
    {"Sqrt", 1, "sqrt"},
    {"Sub", 2, "subtract"},
    {"Sum", kAnyNumber, "", [](Call& n) { return Combine(n, "add"); }},
    {"Tan", 1, "tan"},
    {"Tanh", 1, "tanh"},
    {"Where", 3, "where"},
    {"Xor", 2, "logical_xor"},
};

}  // namespace
}  // namespace opgrad::onnx
