#include <limits>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {
namespace {

template <typename T>
struct Division {
  T quotient;   // Rounded down.
  T remainder;  // With the divisor's sign.
};

template <std::integral T>
Division<T> DivideDown(T x, T y) {
  OPGRAD_REQUIRE(y != 0, "integer division of ", x, " by zero.");
  if constexpr (std::is_signed_v<T>) {
    if (y == -1) return {x == std::numeric_limits<T>::min() ? x : static_cast<T>(-x), 0};
    if (x % y != 0 && (x < 0) != (y < 0)) return {x / y - 1, x % y + y};
  }
  return {static_cast<T>(x / y), static_cast<T>(x % y)};
}

// floor(x / y) would round 1 / 0.1 up to 10, and leave a remainder that does not match.
template <std::floating_point T>
Division<T> DivideDown(T x, T y) {
  const T rest = std::fmod(x, y);
  if (y == 0) return {x / y, rest};
  const bool adjust = rest != 0 && (rest < 0) != (y < 0);
  const T quotient = std::round((x - rest) / y) - (adjust ? 1 : 0);
  return {quotient == 0 ? std::copysign(T{0}, x / y) : quotient,
          rest == 0 ? std::copysign(T{0}, y) : rest + (adjust ? y : 0)};
}

}  // namespace

OPGRAD_REGISTER_OP(floor_divide)
    .Doc(
        "x / y, rounded down. For integers, a divisor of 0 or a result that overflows is an error.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kNumbers>([]<typename T>(T x, T y) {
      if constexpr (kIndices.contains(DTypeOf<T>())) {
        OPGRAD_REQUIRE(y != -1 || x != std::numeric_limits<T>::min(), x,
                       " divided by -1 overflows ", DTypeOf<T>(), ".");
      }
      return DivideDown(x, y).quotient;
    })
    .NotDifferentiable()
    .Domain("Y", 1, 4)
    .Example({{"X", {-9, 9}}, {"Y", {4, -4}}}, {{"Out", {-3, -3}}})
    .Invalid({{"X", 1}, {"Y", 0}}, {}, "by zero");

OPGRAD_REGISTER_OP(remainder)
    .Doc(
        "x - floor_divide(x, y) * y, which has the sign of y. An integer divisor of 0 is an error.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kNumbers>([](auto x, auto y) { return DivideDown(x, y).remainder; })
    .Gradient([](Var dy, Var, Var x, Var y) { return Vars{dy, -dy * FloorDivide(x, y)}; })
    .Domain("Y", 1, 4)
    .Example({{"X", {-9, 9}}, {"Y", {4, -4}}}, {{"Out", {3, -3}}})
    .Invalid({{"X", 1}, {"Y", 0}}, {}, "by zero");

}  // namespace opgrad
