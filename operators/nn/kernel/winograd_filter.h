#pragma once

#include <array>
#include <cstddef>

namespace opgrad {

// Winograd's transform of a filter along one axis, and its transpose.
template <typename T>
std::array<T, 4> TransformTaps(const std::array<T, 3>& w) {
  return {w[0], (w[0] + w[2] + w[1]) / 2, (w[0] + w[2] - w[1]) / 2, w[2]};
}

template <typename T>
std::array<T, 3> TransformTaps(const std::array<T, 4>& u) {
  return {u[0] + (u[1] + u[2]) / 2, (u[1] - u[2]) / 2, u[3] + (u[1] + u[2]) / 2};
}

// Transforms a square of kFrom by kFrom values along both axes. Both functions take an index in
// row-major order.
template <typename T, size_t kFrom, size_t kTo>
void TransformFilter(const auto& read, const auto& write) {
  std::array<T, kFrom> line, halfway[kTo];
#pragma GCC unroll 4
  for (size_t i = 0; i < kFrom; ++i) {
#pragma GCC unroll 4
    for (size_t j = 0; j < kFrom; ++j) line[j] = read(i * kFrom + j);
    const auto row = TransformTaps(line);
#pragma GCC unroll 4
    for (size_t j = 0; j < kTo; ++j) halfway[j][i] = row[j];
  }
#pragma GCC unroll 4
  for (size_t j = 0; j < kTo; ++j) {
    const auto column = TransformTaps(halfway[j]);
#pragma GCC unroll 4
    for (size_t i = 0; i < kTo; ++i) write(i * kTo + j, column[i]);
  }
}

}  // namespace opgrad
