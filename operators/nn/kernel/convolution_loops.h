#pragma once

#include <cstdint>

namespace opgrad {

// A Winograd tile is 2x2 outputs. It reads 4x4 inputs, and has as many transformed values.
inline constexpr int kWinogradPoints = 16;

// The vector loops of channels-last convolution. Each pixel, tap or point is `channels` packed
// values, and those of a square are given in row-major order.
template <typename T>
struct ConvolutionLoops {
  using Rows = void (*)(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t rows,
                        int64_t length);
  Rows copy, add;

  // Copies past the caches, to rows that are aligned to kAlignment. Other threads see the values
  // only after this one has called hwy::FlushStream.
  Rows stream;

  // Winograd's transforms. Those that return a bool say whether what they wrote is finite.
  using Expand = void (*)(const T* const* pixels, int64_t channels, T* points, int64_t stride);
  Expand from_inputs;
  Expand from_outputs;  // The transpose of to_outputs.
  bool (*to_outputs)(const T* points, int64_t stride, int64_t channels, T* const* pixels);
  void (*from_filters)(const T* taps, int64_t tap_stride, int64_t channels, T* points,
                       int64_t point_stride);
  bool (*to_filters)(const T* points, int64_t point_stride, int64_t channels, T* taps,
                     int64_t tap_stride);  // Its transpose.
};

// Those for this machine.
template <typename T>
ConvolutionLoops<T> FindConvolutionLoops();

}  // namespace opgrad
