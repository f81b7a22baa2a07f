#pragma once

#include <cmath>
#include <concepts>
#include <limits>

#include "opgrad/framework/core/error.h"

namespace opgrad {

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

}  // namespace opgrad
