#pragma once

#include <cstdint>

namespace opgrad {

// A tile is 2x2 outputs. It reads 4x4 inputs, and has as many transformed values.
inline constexpr int kWinogradPoints = 16;

// The transforms of one tile. Its pixels are given in row-major order, each with `channels` packed
// values. Transformed values are packed likewise, and lie `stride` apart.
template <typename T>
struct WinogradLoops {
  using Expand = void (*)(const T* const* pixels, int64_t channels, T* points, int64_t stride);

  Expand from_inputs;
  Expand from_outputs;  // The transpose of to_outputs.

  // Returns whether the outputs are finite.
  bool (*to_outputs)(const T* points, int64_t stride, int64_t channels, T* const* pixels);
};

// Those for this machine.
template <typename T>
WinogradLoops<T> FindWinogradLoops();

}  // namespace opgrad
