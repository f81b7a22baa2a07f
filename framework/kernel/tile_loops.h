#pragma once

#include <cstdint>

#include "opgrad/framework/core/dtype.h"
#include "opgrad/framework/core/element_loop.h"

// Loops that spare a tile program a tile. A cheap loop spends its time on loads, stores and its own
// call. Those that stand for loops of vector_math.h round as they do, so fusion changes no bits.
namespace opgrad {

// One loop for `first` and then `second`, whose input `slot` is first's result; or null. It takes
// first's inputs, and then second's others.
ElementLoop JoinedLoop(ElementLoop first, ElementLoop second, int slot);

// `count` elements of an array that is cut into runs of `length`, from `phase` elements into a run.
struct Runs {
  int64_t count, length, phase;
};

// An ElementLoop of two inputs, of which the `column` has one element for each run.
using ColumnLoop = void (*)(const void* array, const void* column, void* output, const Runs& runs);

// The form of `loop` whose input `slot` is a column, or null.
ColumnLoop FindColumnLoop(ElementLoop loop, int slot);

// Adds the sum of run i to totals[(first + i) % period].
using RunSumLoop = void (*)(const void* values, const Runs& runs, double* totals, int64_t first,
                            int64_t period);

RunSumLoop FindRunSumLoop(DType dtype);

}  // namespace opgrad
