// Export rules for elementwise operators.

#include <cmath>
#include <limits>
#include <numbers>

#include "opgrad/operators/nn/gelu_loops.h"
#include "opgrad/tools/onnx/export/rule.h"

namespace opgrad::onnx::exporting {
namespace {

using std::numbers::pi;

Value Abs(const Value& x) { return Emit("Abs", {x}); }
Value Exp(const Value& x) { return Emit("Exp", {x}); }
Value Not(const Value& x) { return Emit("Not", {x}); }

// The division turns -0 into a number that is below zero.
Value HasMinusSign(const Value& x) { return Emit("Or", {x < 0, 1 / x < 0}); }

Value Atan2(const Op& op) {
  const Value y = op.Input("Y"), x = op.Input("X");
  // Two zeros or two infinities have no quotient, but an angle.
  const Value slope = Where(Equal(Abs(y), Abs(x)), Emit("Sign", {Abs(y)}), Abs(y / x));
  const Value acute = Emit("Atan", {slope}), angle = Where(HasMinusSign(x), pi - acute, acute);
  return Where(HasMinusSign(y), Emit("Neg", {angle}), angle);
}

// 1 - erf(x) cancels as x grows, where a continued fraction converges.
Value Erfc(const Op& op) {
  const Value x = op.Input("X");
  Value fraction = x;
  for (int term = x.dtype == DType::kFloat32 ? 32 : 120; term > 0; --term) {
    fraction = x + term / 2.0 / fraction;
  }
  return Where(x > 1.25, Exp(0 - x * x) * std::numbers::inv_sqrtpi / fraction,
               1 - Emit("Erf", {x}));
}

// In both, the quotient cancels the error of rounding u.
Value Log1p(const Op& op) {
  const Value x = op.Input("X"), u = 1 + x, log = Emit("Log", {u});
  return Where(Equal(u, 1), x, Where(x > 1, log, log * (x / (u - 1))));
}

Value Expm1(const Op& op) {
  const Value x = op.Input("X"), u = Exp(x);
  return Where(Equal(u, 1), x, Where(Abs(x) > 1, u - 1, (u - 1) * (x / Emit("Log", {u}))));
}

// A division that rounds toward zero, as ONNX's do.
struct Division {
  Division(const Value& x, const Value& y) : x(x), y(y) {
    rest = IsFloat(x.dtype) ? Emit("Mod", {x, y}, {{"fmod", NodeAttr::Int(1)}}) : x - x / y * y;
    rounded_up = Emit("And", {Not(Equal(rest, 0)), Emit("Xor", {rest < 0, y < 0})});
  }

  Value x, y, rest, rounded_up;
};

Value FloorDivide(const Value& dividend, const Value& divisor) {
  const auto [x, y, rest, rounded_up] = Division(dividend, divisor);
  const Value excess = Cast(rounded_up, x.dtype);
  if (!IsFloat(x.dtype)) return x / y - excess;
  return Where(Equal(y, 0), x / y, Emit("Round", {(x - rest) / y}) - excess);
}

Value Remainder(const Op& op) {
  const auto [x, y, rest, rounded_up] = Division(op.Input("X"), op.Input("Y"));
  return Where(rounded_up, rest + y, rest);
}

// ONNX's own shift takes no signed integers.
Value Shift(const Op& op, bool left) {
  const Value x = Cast(op.Input("X"), DType::kInt64), y = Cast(op.Input("Y"), DType::kInt64);
  Ints powers;
  for (int64_t bit = 0; bit < 8 * opgrad::SizeOf(op.dtype()); ++bit)
    powers.push_back(uint64_t{1} << bit);
  if (!left && powers.back() < 0) powers.pop_back();
  const Value inside = Emit("And", {y > -1, y < static_cast<double>(powers.size())});
  const Value power = Emit("Gather", {powers, Where(inside, y, 0)});
  if (left) return Where(inside, x * power, 0);
  return Where(inside, FloorDivide(x, power), 0 - Cast(x < 0, DType::kInt64));
}

Value RoundToFormat(const Op& op) {
  int64_t format = 0;
  while (ToString(static_cast<Element>(format)) != op.String("format")) ++format;
  NodeAttrs attrs = {{"to", NodeAttr::Int(format)}};
  if (const int bits = BitsOf(static_cast<Element>(format)); bits < 16) {
    op.graph().RequireOpset(bits == 8 ? 19 : 23);
    if (bits == 8) attrs["saturate"] = NodeAttr::Int(0);
  }
  const auto back = static_cast<int64_t>(ElementOf(op.dtype()));
  return Emit("Cast", {Emit("Cast", {op.Input("X")}, attrs)}, {{"to", NodeAttr::Int(back)}});
}

Value BitCast(const Op& op) {
  op.graph().RequireOpset(26);
  const DType dtype = op.DTypeAttr("dtype");
  const NodeAttr to = NodeAttr::Int(static_cast<int64_t>(ElementOf(dtype)));
  return EmitAll("BitCast", {op.Input("X")}, {{"to", to}}, {dtype})[0];
}

// ONNX leaves open what becomes of a float that an integer cannot hold.
Value SaturatingCast(const Op& op) {
  const Value x = op.Input("X");
  const DType to = op.DTypeAttr("dtype");
  if (!IsFloat(x.dtype) || !kIntegers.contains(to)) return Cast(x, to);
  int64_t low = 0, high = 0;
  VisitDType<kIntegers>(to, [&]<typename T>() {
    low = std::numeric_limits<T>::min();
    high = std::numeric_limits<T>::max();
  });
  const auto limit = [&](int64_t value) {
    return op.graph().Constant(Tensor::Of(value, DType::kInt64));
  };
  const Value below = x<static_cast<double>(high), above = x> static_cast<double>(low);
  const Value inside = Cast(Where(Emit("And", {below, above}), x, 0), DType::kInt64);
  const Value limited =
      Where(Emit("Xor", {below, above}), Where(below, limit(low), limit(high)), 0);
  return inside + limited;
}

bool IsTanhForm(const Op& op) { return op.String("approximate") == "tanh"; }

// Twice the gate of gelu, spelled as runtimes recognise it.
Value DoubleGate(const Op& op, const Value& x) {
  if (!IsTanhForm(op)) return Emit("Erf", {x / std::numbers::sqrt2}) + 1;
  const Value cubic = x + Emit("Pow", {x, 3}) * (gelu::kCubic / gelu::kLinear);
  return Emit("Tanh", {cubic * (gelu::kLinear / 2)}) + 1;
}

Value GeluSlope(const Op& op) {
  const Value x = Emit("Clip", {op.Input("X"), -gelu::kSaturation, gelu::kSaturation});
  const Value gate = DoubleGate(op, x) * 0.5;
  if (!IsTanhForm(op)) return gate + x * gelu::kDensityAtZero * Exp(x * x * -0.5);
  return gate + x * gate * (1 - gate) * (gelu::kLinear + 3 * gelu::kCubic * x * x);
}

Value First(const Op& op) { return op.AllInputs()[0]; }

const Rules kRules = {
    Renamed("abs", "Abs"),
    Renamed("acos", "Acos"),
    Renamed("acosh", "Acosh"),
    Renamed("add", "Add"),
    Renamed("asin", "Asin"),
    Renamed("asinh", "Asinh"),
    Renamed("atan", "Atan"),
    Renamed("atanh", "Atanh"),
    {"bit_cast", BitCast, Rule::kKeep},
    Renamed("bitwise_and", "BitwiseAnd"),
    Renamed("bitwise_or", "BitwiseOr"),
    Renamed("bitwise_xor", "BitwiseXor"),
    Renamed("ceil", "Ceil"),
    Renamed("cos", "Cos"),
    Renamed("cosh", "Cosh"),
    Renamed("divide", "Div"),
    Renamed("equal", "Equal"),
    Renamed("erf", "Erf"),
    Renamed("exp", "Exp"),
    Renamed("floor", "Floor"),
    Renamed("greater", "Greater"),
    Renamed("greater_equal", "GreaterOrEqual"),
    Renamed("isnan", "IsNaN"),
    Renamed("less", "Less"),
    Renamed("less_equal", "LessOrEqual"),
    Renamed("log", "Log"),
    Renamed("logical_and", "And", Rule::kKeep),
    Renamed("logical_not", "Not", Rule::kKeep),
    Renamed("logical_or", "Or", Rule::kKeep),
    Renamed("logical_xor", "Xor", Rule::kKeep),
    Renamed("maximum", "Max"),
    Renamed("minimum", "Min"),
    Renamed("multiply", "Mul"),
    Renamed("negative", "Neg"),
    Renamed("pow", "Pow"),
    Renamed("round", "Round"),
    Renamed("sigmoid", "Sigmoid"),
    Renamed("sign", "Sign"),
    Renamed("sin", "Sin"),
    Renamed("sinh", "Sinh"),
    Renamed("softplus", "Softplus"),
    Renamed("sqrt", "Sqrt"),
    Renamed("subtract", "Sub"),
    Renamed("tan", "Tan"),
    Renamed("tanh", "Tanh"),
    Renamed("where", "Where"),
    {"atan2", Atan2},
    {"cast", SaturatingCast, Rule::kKeep},
    {"erfc", Erfc},
    {"expm1", Expm1},
    {"floor_divide", [](const Op& op) { return FloorDivide(op.Input("X"), op.Input("Y")); }},
    {"gelu", [](const Op& op) { return First(op) * DoubleGate(op, First(op)) * 0.5; }},
    {"gelu_slope", GeluSlope},
    {"identity", First, Rule::kKeep},
    {"isfinite", [](const Op& op) { return Abs(First(op)) < INFINITY; }},
    {"isinf", [](const Op& op) { return Equal(Abs(First(op)), INFINITY); }},
    {"left_shift", [](const Op& op) { return Shift(op, true); }},
    {"log1p", Log1p},
    {"not_equal", [](const Op& op) { return Not(Equal(op.Input("X"), op.Input("Y"))); }},
    {"relu",
     [](const Op& op) { return IsFloat(op.dtype()) ? Emit("Relu", {First(op)}) : Value(); }},
    {"remainder", Remainder},
    {"right_shift", [](const Op& op) { return Shift(op, false); }},
    {"round_to_format", RoundToFormat},
    {"rsqrt", [](const Op& op) { return 1 / Emit("Sqrt", {First(op)}); }},
    // The long way keeps the names of a model that was imported.
    {"shortcut", [](const Op& op) { return op.Input("Slow"); }},
    {"stop_gradient", First, Rule::kKeep},
    {"trunc",
     [](const Op& op) {
       const Value x = First(op);
       return Where(x < 0, Emit("Ceil", {x}), Emit("Floor", {x}));
     }},
};

}  // namespace
}  // namespace opgrad::onnx::exporting
