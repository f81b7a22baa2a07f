#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/math/math_loops.h"
#include "opgrad/operators/math/wide_loop.h"
#include "opgrad/operators/math/wrapping.h"

namespace opgrad {
namespace {

template <std::integral T>
T IntegerPower(T base, T exponent) {
  OPGRAD_REQUIRE(exponent == 0 || exponent > 0, "an integer has no negative power, such as ",
                 exponent, ". Cast it to a float.");
  auto result = Wrapping(T{1}), factor = Wrapping(base);
  for (; exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 == 1) result *= factor;
  }
  return static_cast<T>(result);
}

std::optional<double> ConstantExponent(const OpInfo& op) {
  const auto& value = op.input_arguments()[1][0].value;
  return value && value->rank() == 0 ? std::optional(value->item()) : std::nullopt;
}

// The general loop costs fifty times a multiplication.
Loop SmallPower(const OpInfo& op) {
  const double exponent = ConstantExponent(op).value_or(NAN);
  if (exponent == 0.5) return vectorized::HalfPower(op.dtype());
  if (exponent == -0.5) return vectorized::InverseHalfPower(op.dtype());
  Loop loop;
  VisitDType<kFloats>(op.dtype(), [&]<typename T>() {
    const auto use = [&](auto power) { loop = WideLoop<T>(power); };
    if (exponent == 1) use([](T x) { return x; });
    if (exponent == 2) use([](T x) { return x * x; });
    if (exponent == 3) use([](T x) { return x * x * x; });
    if (exponent == -1) use([](T x) { return 1 / x; });
    if (exponent == -2) use([](T x) { return (1 / x) * (1 / x); });
  });
  return loop;
}

// At a base of 0, each formula would multiply 0 by an infinity. Its operand is replaced there,
// rather than its result, so that higher derivatives stay finite too.
Vars PowGradient(const GradContext& op, Var dy, Var out, Var x, Var y) {
  const Var at_zero = Equal(x, 0);
  const Var dexponent = dy * out * Log(Where(LogicalAnd(at_zero, y >= 0), 1, x));
  if (const std::optional<double> c = ConstantExponent(op); c && !op.Wanted("Y")) {
    return {*c == 0 ? Var() : dy * *c * Pow(x, *c - 1)};
  }
  return {dy * y * Pow(x, Where(LogicalAnd(at_zero, Equal(y, 0)), 0, y - 1)), dexponent};
}

}  // namespace

OPGRAD_REGISTER_OP(pow)
    .Doc("x to the power y. Integers wrap around, and may not have a negative power.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise([](auto x, auto y) { return std::pow(x, y); })
    .Elementwise<kIntegers>([](auto x, auto y) { return IntegerPower(x, y); })
    .Vectorized(vectorized::Pow)
    .ElementwiseLoop(kFloats, SmallPower, Backend::kCpu)
    .Gradient(PowGradient)
    .Domain("X", 0.5, 3)
    .Domain("Y", 0, 3)
    .Example({{"X", {2.0, 9.0}}, {"Y", {3.0, 0.5}}}, {{"Out", {8.0, 3.0}}})
    .Invalid({{"X", 2}, {"Y", -1}}, {}, "no negative power");

}  // namespace opgrad
