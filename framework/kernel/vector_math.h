#pragma once

#include "opgrad/framework/core/dtype.h"
#include "opgrad/framework/core/element_loop.h"

// Vector loops for files that are compiled only once. Each function returns the loop for this
// machine and `dtype`, which must be float32 or float64. A result depends on its own inputs alone,
// never on its position in the array. To combine functions in one loop, see vector_math-inl.h.
namespace opgrad::vectorized {

// Correctly rounded.
ElementLoop Add(DType dtype);
ElementLoop Subtract(DType dtype);
ElementLoop Multiply(DType dtype);
ElementLoop Divide(DType dtype);
ElementLoop Negative(DType dtype);
ElementLoop Abs(DType dtype);
ElementLoop Sqrt(DType dtype);
ElementLoop Floor(DType dtype);
ElementLoop Ceil(DType dtype);
ElementLoop Trunc(DType dtype);
ElementLoop Round(DType dtype);  // Halves go to the even neighbour.

// NaN if either input is. Of two zeros, either may be returned.
ElementLoop Maximum(DType dtype);
ElementLoop Minimum(DType dtype);

// The output is bool.
ElementLoop Equal(DType dtype);
ElementLoop NotEqual(DType dtype);
ElementLoop Less(DType dtype);
ElementLoop LessEqual(DType dtype);
ElementLoop Greater(DType dtype);
ElementLoop GreaterEqual(DType dtype);

// condition ? a : b, where the condition is bool.
ElementLoop Select(DType dtype);

// Within 4 ULP of the standard library everywhere, with its NaNs, infinities and signed zeros.
ElementLoop Exp(DType dtype);
ElementLoop Expm1(DType dtype);
ElementLoop Log(DType dtype);
ElementLoop Log1p(DType dtype);
ElementLoop Pow(DType dtype);
ElementLoop Rsqrt(DType dtype);     // 1 / sqrt(x)
ElementLoop Sigmoid(DType dtype);   // 1 / (1 + exp(-x))
ElementLoop Softplus(DType dtype);  // log(1 + exp(x))
ElementLoop Erf(DType dtype);
ElementLoop Erfc(DType dtype);
ElementLoop Sin(DType dtype);
ElementLoop Cos(DType dtype);
ElementLoop Tan(DType dtype);
ElementLoop Asin(DType dtype);
ElementLoop Acos(DType dtype);
ElementLoop Atan(DType dtype);
ElementLoop Atan2(DType dtype);  // The inputs are y, x.
ElementLoop Sinh(DType dtype);
ElementLoop Cosh(DType dtype);
ElementLoop Tanh(DType dtype);
ElementLoop Asinh(DType dtype);
ElementLoop Acosh(DType dtype);
ElementLoop Atanh(DType dtype);

}  // namespace opgrad::vectorized
