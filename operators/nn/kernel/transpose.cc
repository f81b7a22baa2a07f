#include "opgrad/operators/nn/kernel/transpose.h"

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/kernel/transpose.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/product/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

namespace pack = product::HWY_NAMESPACE;

// Takes the widest vector that the rows fill. The last blocks overlap those before, so that only a
// tiny matrix goes an element at a time.
template <typename T, int64_t kRows = pack::kLanes<T>>
void Transpose(const T* from, int64_t from_stride, int64_t rows, int64_t columns, T* to,
               int64_t to_stride) {
  constexpr int64_t kColumns = pack::kBlockLanes<T>;
  if constexpr (kRows > kColumns) {
    if (rows < kRows)
      return Transpose<T, kRows / 2>(from, from_stride, rows, columns, to, to_stride);
  }
  if (rows < kRows || columns < kColumns) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) to[j * to_stride + i] = from[i * from_stride + j];
    }
    return;
  }
  for (int64_t row = 0; row < rows; row += kRows) {
    for (int64_t column = 0; column < columns; column += kColumns) {
      const int64_t i = std::min(row, rows - kRows), j = std::min(column, columns - kColumns);
      pack::TransposeVectors<T, kRows>(from + i * from_stride + j, from_stride,
                                       to + j * to_stride + i, to_stride);
    }
  }
}

TransposeLoop<float> FloatTranspose() { return Transpose<float>; }
TransposeLoop<double> DoubleTranspose() { return Transpose<double>; }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FloatTranspose);
HWY_EXPORT(DoubleTranspose);

template <>
TransposeLoop<float> FindTransposeLoop() {
  return OPGRAD_DISPATCH(FloatTranspose)();
}

template <>
TransposeLoop<double> FindTransposeLoop() {
  return OPGRAD_DISPATCH(DoubleTranspose)();
}

}  // namespace opgrad
#endif
