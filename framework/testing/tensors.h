// Seeded random tensors, and the comparison that every check uses.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "opgrad/framework/core/random.h"
#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/registry/op_case.h"

namespace opgrad::testing {

// The seed of checks that are given none. It starts as the environment variable OPGRAD_SEED, or 0.
uint64_t DefaultSeed();
void SetDefaultSeed(uint64_t seed);

// `source` is the flag or variable that an Error names.
uint64_t ParseSeed(std::string_view text, std::string_view source);

// The key from which a check with this seed derives its random values.
RandomKey KeyOf(uint64_t seed);

// Uniform values in `range`: by default [-2, 2) for floats, [0, 2) for bool, and [1, 10) for
// integers, which keeps them from being a zero divisor. Floats are values that float32 holds, so
// one key gives the same tensor in either dtype.
Tensor RandomTensor(const TensorType& type, RandomKey key,
                    const std::optional<Interval>& range = {});

// A float may differ from the expected one by absolute + relative * |expected|.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

// For two ways to compute the same values: some hundred roundings of `dtype`, also near 0.
Tolerance DefaultTolerance(DType dtype);

// How `actual` differs from `expected`, or nothing if it does not. The text continues a sentence
// that starts with the tensor's name: "is float32 [2, 3], but should be float32 [3, 2]." Dtypes,
// shapes, integers and infinities must be equal, and NaN matches only NaN.
std::string Mismatch(const Tensor& actual, const Tensor& expected,
                     const std::optional<Tolerance>& tolerance = {});

// The position of a row-major element, as "[1, 2]".
std::string PositionOf(const Shape& shape, int64_t element);

}  // namespace opgrad::testing
