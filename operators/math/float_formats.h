#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

namespace opgrad {

// A float format that is narrower than float32, which holds all of its values.
struct FloatFormat {
  // The power of 2 that the least positive value is.
  int least_exponent() const { return 1 - bias - fraction_bits; }

  std::string_view name;
  int fraction_bits;
  int bias;
  double largest;
  double overflow;  // What stands for anything larger.
};

inline constexpr FloatFormat kFloatFormats[] = {
    {"float16", 10, 15, 65504, INFINITY},
    {"bfloat16", 7, 127, 0x1.fep127, INFINITY},
    {"float8e4m3fn", 3, 7, 448, NAN},
    {"float8e4m3fnuz", 3, 8, 240, NAN},
    {"float8e5m2", 2, 15, 57344, INFINITY},
    {"float8e5m2fnuz", 2, 16, 57344, NAN},
    {"float4e2m1", 1, 1, 6, 6},
};

// Null if there is none of that name.
inline const FloatFormat* FindFloatFormat(std::string_view name) {
  for (const FloatFormat& format : kFloatFormats) {
    if (format.name == name) return &format;
  }
  return nullptr;
}

}  // namespace opgrad
