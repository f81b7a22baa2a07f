#pragma once

#include <cstdint>
#include <vector>

namespace opgrad {

// Along one axis, the part of a window that lies inside the input. In elements of a PoolTile.
struct PoolSpan {
  int64_t begin, end;
  double share;  // The product of two is each element's share in an average.
};

struct PoolWindows {
  std::vector<PoolSpan> rows, columns;
  int64_t row_step, column_step;  // Between taps.
  int64_t inputs;                 // Pixels.
  int64_t pitch;                  // Between pixels.
};

// Some channels of one image, which lie side by side in each pixel.
template <typename T>
struct PoolTile {
  const T* x;   // Null for the gradient of an average.
  const T* dy;  // Null going forward.
  T* out;
  int64_t channels;
};

template <typename T>
struct PoolLoops {
  using Pass = void (*)(const PoolWindows& windows, const PoolTile<T>& tile);

  Pass passes[4];  // By PoolPass.

  // Max pooling, or its gradient if there is a dy, for 2x2 windows that tile packed rows. `rows`
  // and `width` are the result's.
  void (*max_of_squares)(const T* x, const T* dy, T* out, int64_t rows, int64_t width);
};

// Those for this machine.
template <typename T>
PoolLoops<T> FindPoolLoops();

}  // namespace opgrad
