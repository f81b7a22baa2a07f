#pragma once

#include <algorithm>
#include <cstdint>

#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/kernel/product/task.h"

namespace opgrad::product {

// Memory that the next block of a product will read. The tiles ask for it a cache line at a time as
// they multiply, so that it arrives from main memory or from another core while they are busy.
class Lookahead {
 public:
  // Cache lines that follow each other.
  struct Lines {
    const char* first;
    int64_t count;
  };

  Lookahead() = default;

  // A matrix with packed rows or packed columns.
  template <typename T>
  Lookahead(Matrix<const T> matrix, int64_t rows, int64_t columns)
      : run_(reinterpret_cast<const char*>(matrix.data)) {
    if (matrix.column_stride != 1) {
      matrix = matrix.Transposed();
      std::swap(rows, columns);
    }
    const bool joined = matrix.row_stride == columns;
    runs_ = joined ? 1 : rows;
    lines_ = DivideUp((joined ? rows : 1) * columns * sizeof(T), kAlignment);
    stride_ = matrix.row_stride * sizeof(T);
  }

  explicit Lookahead(std::span<const std::byte> bytes)
      : run_(reinterpret_cast<const char*>(bytes.data())),
        runs_(bytes.empty() ? 0 : 1),
        lines_(DivideUp(bytes.size(), kAlignment)) {}

  bool done() const { return runs_ == 0; }

  Lines Take(int64_t most) {
    const Lines lines = {run_ + taken_ * kAlignment, std::min(most, lines_ - taken_)};
    if ((taken_ += lines.count) == lines_ && --runs_ > 0) {
      taken_ = 0;
      run_ += stride_;
    }
    return lines;
  }

 private:
  const char* run_ = nullptr;
  int64_t runs_ = 0, lines_ = 0, stride_ = 0, taken_ = 0;
};

}  // namespace opgrad::product
