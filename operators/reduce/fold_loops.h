#pragma once

#include "opgrad/framework/core/dtype.h"
#include "opgrad/operators/reduce/lines.h"

namespace opgrad {

enum class Fold : uint8_t {
  kSum,
  kProd,
  kMax,
  kMin,
  kSumOfSquares,
  kSumOfMagnitudes,
  // The first winner's position, as a float, which must be able to hold it.
  kArgMax,
  kArgMin,
};

// Folds each line of the range, which must not be empty, into out[line - range.begin].
using FoldLoop = void (*)(const LineRange& range, const void* x, void* out);

// For float32 or float64. Sums are pairwise along any axis; max and min keep NaN.
FoldLoop VectorFoldLoop(Fold fold, DType dtype);

}  // namespace opgrad
