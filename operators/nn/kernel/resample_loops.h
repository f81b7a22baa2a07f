#pragma once

#include <cstdint>
#include <vector>

namespace opgrad {

template <typename T>
struct ResampleTap {
  int64_t offset;  // In elements.
  T weight;
};

// Place i of the result has the taps from first[i] to first[i + 1].
template <typename T>
struct ResampleTaps {
  std::vector<ResampleTap<T>> all;
  std::vector<int64_t> first;
};

template <typename T>
struct Resampling {
  ResampleTaps<T> rows, columns;
  int64_t plane, row, pixel;  // The input's sizes, in elements.

  // Columns cost more, so they are mapped where there are fewer rows. This says that the input has
  // fewer, and that each row of the result reads at most two, which are neighbours.
  bool columns_first;
};

// Writes rows [begin, end) of the result, counted through all planes. `scratch` holds a row of the
// input, and two of the result.
template <typename T>
using ResampleLoop = void (*)(const Resampling<T>& plan, const T* x, T* y, int64_t begin,
                              int64_t end, T* scratch);

// The one for this machine.
template <typename T>
ResampleLoop<T> FindResampleLoop();

}  // namespace opgrad
