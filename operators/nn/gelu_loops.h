#pragma once

#include <numbers>

#include "opgrad/framework/core/dtype.h"
#include "opgrad/framework/core/element_loop.h"

// gelu is x * gate(x). The gate is the normal distribution function, or in the tanh form
// sigmoid(kLinear x + kCubic x^3), which is (1 + tanh(half of that)) / 2.
namespace opgrad::gelu {

inline constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;
inline constexpr double kDensityAtZero = std::numbers::inv_sqrtpi * kSqrtHalf;
inline constexpr double kLog2DensityAtZero = -1.3257480647361594;
inline constexpr double kLinear = 4 * kDensityAtZero;
inline constexpr double kCubic = 0.044715 * kLinear;

// Beyond this either gate is exactly 0 or 1, so x is held within it where its powers could
// overflow.
inline constexpr double kSaturation = 40;

// The vector loop of gelu, or with `slope` of its derivative.
ElementLoop VectorLoopOf(DType dtype, bool tanh_form, bool slope);

}  // namespace opgrad::gelu
