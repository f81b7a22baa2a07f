#pragma once

#include <cstdint>
#include <vector>

namespace opgrad {

enum class PoolPass : uint8_t { kMax, kMaxGrad, kAverage, kAverageGrad, kMaxPosition };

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
  bool apart;                     // Whether no pixel is in two windows,
  bool tiling;                    // and whether each is in exactly one.
};

// Some channels of one image, which lie side by side in each pixel.
template <typename T>
struct PoolTile {
  const T* x;   // Null for the gradient of an average.
  const T* dy;  // Null going forward.
  T* out;
  int64_t channels;

  // The rows of windows to do. A gradient takes all of them at once, unless they are a tiling.
  int64_t first_row, end_row;
};

// Packed planes, and windows that halve their rows and, if they have several, their columns.
struct HalvedPlanes {
  int64_t count, height, width;
};

template <typename T>
struct PoolLoops {
  using Pass = void (*)(const PoolWindows& windows, const PoolTile<T>& tile);

  Pass passes[5];  // By PoolPass. A position is a pixel's number, as a T.

  // Max pooling, or its gradient if there is a dy.
  void (*max_of_halves)(const T* x, const T* dy, T* out, HalvedPlanes planes);
};

// Those for this machine.
template <typename T>
PoolLoops<T> FindPoolLoops();

}  // namespace opgrad
