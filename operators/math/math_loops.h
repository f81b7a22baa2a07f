#pragma once

#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/float_formats.h"

// More loops like those of vector_math.h, each of which serves one operator.
namespace opgrad::vectorized {

ElementLoop Sign(DType dtype);
ElementLoop Clip(DType dtype);  // The inputs are x, min, max.

// The very results of DivideDown and std::fmod.
ElementLoop FloorDivide(DType dtype);
ElementLoop Remainder(DType dtype);
ElementLoop Fmod(DType dtype);

using FormatLoop = void (*)(const FloatFormat& format, const void* const* inputs, void* output,
                            int64_t count);
FormatLoop RoundToFormat(DType dtype);

// pow(x, 0.5) and pow(x, -0.5), which differ from a root at -0 and at -inf.
ElementLoop HalfPower(DType dtype);
ElementLoop InverseHalfPower(DType dtype);

}  // namespace opgrad::vectorized
