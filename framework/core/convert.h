#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "opgrad/framework/core/dtype.h"

namespace opgrad {

// static_cast, with the cases that C++ leaves undefined given a value: a float beyond an integer
// type's range saturates, and NaN gives 0.
template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (std::isnan(value)) return 0;
  }
  return static_cast<To>(value);
}

// Converts `count` packed elements.
using Converter = void (*)(const void* from, void* to, int64_t count);
Converter ConverterFor(DType from, DType to);

}  // namespace opgrad
