#pragma once

#include "opgrad/framework/kernel/vector_math.h"

// More loops like those of vector_math.h, each of which serves one operator.
namespace opgrad::vectorized {

ElementLoop Sign(DType dtype);
ElementLoop Clip(DType dtype);  // The inputs are x, min, max.

// The very results of DivideDown.
ElementLoop FloorDivide(DType dtype);
ElementLoop Remainder(DType dtype);

// pow(x, 0.5) and pow(x, -0.5), which differ from a root at -0 and at -inf.
ElementLoop HalfPower(DType dtype);
ElementLoop InverseHalfPower(DType dtype);

}  // namespace opgrad::vectorized
