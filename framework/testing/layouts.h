// Copies of a tensor that hold the same values in another layout.

#pragma once

#include "opgrad/framework/core/tensor.h"

namespace opgrad::testing {

// The first axis varies fastest.
Tensor ToFortranOrder(const Tensor& tensor);

// Every stride is negative, and there is a gap after each element. A gap of floats holds NaN.
Tensor ToReversedWithGaps(const Tensor& tensor);

}  // namespace opgrad::testing
