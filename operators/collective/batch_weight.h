#pragma once

#include "opgrad/framework/graph/var.h"

namespace opgrad {

// How a scalar's values on the parts of a batch combine into its value on the whole.
struct BatchWeight {
  enum Kind : uint8_t {
    kMean,   // As their weighted mean.
    kSum,    // As their sum.
    kMixed,  // As neither: a sum over the batch is added to a term that is not one.
  };

  Kind kind = kMean;

  // Of a mean that does not go by rows: what it divides by, such as the labels that are not
  // ignored. A float64 scalar, or empty.
  Var weight;
};

// Looks at how `scalar` is computed, and appends the ops for its weight. Whatever it cannot see
// through counts as a mean over the rows.
BatchWeight FindBatchWeight(const Var& scalar);

}  // namespace opgrad
