#pragma once

#include "opgrad/framework/graph/apply.h"

// Element by element, with NumPy's broadcasting. docs/operators.md describes each operator.
namespace opgrad {

inline Var Add(const Operand& x, const Operand& y) { return Apply("add", {x, y}); }
inline Var Subtract(const Operand& x, const Operand& y) { return Apply("subtract", {x, y}); }
inline Var Multiply(const Operand& x, const Operand& y) { return Apply("multiply", {x, y}); }
inline Var Divide(const Operand& x, const Operand& y) { return Apply("divide", {x, y}); }
inline Var FloorDivide(const Operand& x, const Operand& y) { return Apply("floor_divide", {x, y}); }
inline Var Remainder(const Operand& x, const Operand& y) { return Apply("remainder", {x, y}); }
inline Var Fmod(const Operand& x, const Operand& y) { return Apply("fmod", {x, y}); }
inline Var Pow(const Operand& x, const Operand& y) { return Apply("pow", {x, y}); }
inline Var Minimum(const Operand& x, const Operand& y) { return Apply("minimum", {x, y}); }
inline Var Maximum(const Operand& x, const Operand& y) { return Apply("maximum", {x, y}); }
inline Var AddN(const Operands& xs) { return Apply("add_n", {xs}); }
inline Var Negative(const Operand& x) { return Apply("negative", {x}); }
inline Var Abs(const Operand& x) { return Apply("abs", {x}); }
inline Var Sign(const Operand& x) { return Apply("sign", {x}); }
inline Var Square(const Operand& x) { return Apply("square", {x}); }
inline Var Reciprocal(const Operand& x) { return Apply("reciprocal", {x}); }

inline Var Floor(const Operand& x) { return Apply("floor", {x}); }
inline Var Ceil(const Operand& x) { return Apply("ceil", {x}); }
inline Var Trunc(const Operand& x) { return Apply("trunc", {x}); }
inline Var Round(const Operand& x) { return Apply("round", {x}); }

inline Var Sqrt(const Operand& x) { return Apply("sqrt", {x}); }
inline Var Rsqrt(const Operand& x) { return Apply("rsqrt", {x}); }
inline Var Exp(const Operand& x) { return Apply("exp", {x}); }
inline Var Expm1(const Operand& x) { return Apply("expm1", {x}); }
inline Var Log(const Operand& x) { return Apply("log", {x}); }
inline Var Log1p(const Operand& x) { return Apply("log1p", {x}); }
inline Var Erf(const Operand& x) { return Apply("erf", {x}); }
inline Var Erfc(const Operand& x) { return Apply("erfc", {x}); }

inline Var Sin(const Operand& x) { return Apply("sin", {x}); }
inline Var Cos(const Operand& x) { return Apply("cos", {x}); }
inline Var Tan(const Operand& x) { return Apply("tan", {x}); }
inline Var Asin(const Operand& x) { return Apply("asin", {x}); }
inline Var Acos(const Operand& x) { return Apply("acos", {x}); }
inline Var Atan(const Operand& x) { return Apply("atan", {x}); }
inline Var Atan2(const Operand& y, const Operand& x) { return Apply("atan2", {y, x}); }
inline Var Sinh(const Operand& x) { return Apply("sinh", {x}); }
inline Var Cosh(const Operand& x) { return Apply("cosh", {x}); }
inline Var Tanh(const Operand& x) { return Apply("tanh", {x}); }
inline Var Asinh(const Operand& x) { return Apply("asinh", {x}); }
inline Var Acosh(const Operand& x) { return Apply("acosh", {x}); }
inline Var Atanh(const Operand& x) { return Apply("atanh", {x}); }

inline Var Equal(const Operand& x, const Operand& y) { return Apply("equal", {x, y}); }
inline Var NotEqual(const Operand& x, const Operand& y) { return Apply("not_equal", {x, y}); }
inline Var Less(const Operand& x, const Operand& y) { return Apply("less", {x, y}); }
inline Var LessEqual(const Operand& x, const Operand& y) { return Apply("less_equal", {x, y}); }
inline Var Greater(const Operand& x, const Operand& y) { return Apply("greater", {x, y}); }
inline Var GreaterEqual(const Operand& x, const Operand& y) {
  return Apply("greater_equal", {x, y});
}
inline Var IsNan(const Operand& x) { return Apply("isnan", {x}); }
inline Var IsInf(const Operand& x) { return Apply("isinf", {x}); }
inline Var IsFinite(const Operand& x) { return Apply("isfinite", {x}); }

inline Var LogicalAnd(const Operand& x, const Operand& y) { return Apply("logical_and", {x, y}); }
inline Var LogicalOr(const Operand& x, const Operand& y) { return Apply("logical_or", {x, y}); }
inline Var LogicalXor(const Operand& x, const Operand& y) { return Apply("logical_xor", {x, y}); }
inline Var LogicalNot(const Operand& x) { return Apply("logical_not", {x}); }

inline Var Where(const Operand& condition, const Operand& x, const Operand& y) {
  return Apply("where", {condition, x, y});
}

// An empty bound is no bound.
inline Var Clip(const Operand& x, const Operand& min, const Operand& max = {}) {
  return Apply("clip", {x, min, max});
}

inline Var Cast(const Operand& x, DType dtype) { return Apply("cast", {x}, {{"dtype", dtype}}); }
inline Var Identity(const Operand& x) { return Apply("identity", {x}); }
inline Var StopGradient(const Operand& x) { return Apply("stop_gradient", {x}); }

}  // namespace opgrad
