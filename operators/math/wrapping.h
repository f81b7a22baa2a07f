#pragma once

#include <type_traits>

namespace opgrad {

// `value` in a type whose arithmetic is defined on overflow: integers wrap around, as in NumPy.
template <typename T>
constexpr auto Wrapping(T value) {
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

}  // namespace opgrad
