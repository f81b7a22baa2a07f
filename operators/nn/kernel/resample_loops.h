#pragma once

#include <cstdint>
#include <type_traits>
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

// The columns' taps for pixels of one element. A vector of the result adds up a few shuffles, each
// of which loads a vector of the input, moves its lanes and weighs them.
template <typename T>
struct ResampleShuffles {
  using Lane = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

  std::vector<int64_t> first = {0};  // Vector i has the shuffles from first[i] to first[i + 1].
  std::vector<int64_t> offsets;      // One for each shuffle,
  std::vector<Lane> sources;         // and a vector of each of these.
  std::vector<T> weights;            // 0 for a lane that takes no part.
  std::vector<T> zeros;  // What each sum starts from: -0 where it has terms, which changes none.
};

template <typename T>
struct Resampling {
  ResampleTaps<T> rows, columns;
  ResampleShuffles<T> shuffles;
  int64_t plane, row, pixel;  // The input's sizes, in elements.

  // Columns cost more, so they are mapped where there are fewer rows. This says that the input has
  // fewer, and that each row of the result reads at most two, which are neighbours.
  bool columns_first;
};

// Writes rows [begin, end) of the result, counted through all planes. `scratch` holds a row of the
// input, and two of the result in whole vectors.
template <typename T>
struct ResampleLoop {
  void (*run)(const Resampling<T>& plan, const T* x, T* y, int64_t begin, int64_t end, T* scratch);
  int64_t lanes;
};

// The one for this machine.
template <typename T>
ResampleLoop<T> FindResampleLoop();

}  // namespace opgrad
