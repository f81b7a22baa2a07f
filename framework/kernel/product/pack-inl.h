// Copies parts of A and B into panels: narrow matrices with packed rows, which the tile kernel
// reads from start to end. Compiled once for each instruction set.

#if defined(OPGRAD_PRODUCT_PACK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_PRODUCT_PACK_INL_H_
#undef OPGRAD_PRODUCT_PACK_INL_H_
#else
#define OPGRAD_PRODUCT_PACK_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "opgrad/framework/kernel/product/task.h"
#include "opgrad/framework/kernel/row_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::product::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
namespace row = opgrad::HWY_NAMESPACE::row;
using row::kLanes;

// Shuffles are cheap only within a block of 16 bytes.
template <typename T>
inline constexpr int kBlockLanes = std::min<int>(kLanes<T>, 16 / sizeof(T));

// Fills each block of a vector from its own address: the one of lane i is from + i * stride.
template <typename D, typename T>
HWY_INLINE hn::Vec<D> LoadBlocks(D d, const T* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == kBlockLanes<T>) {
    return hn::LoadU(d, from);
  } else {
    constexpr hn::Half<D> half;
    return Combine(d, LoadBlocks(half, from + hn::MaxLanes(half) * stride, stride),
                   LoadBlocks(half, from, stride));
  }
}

// Copies kBlockLanes rows of kWidth columns, from packed columns to packed rows.
template <typename T, int64_t kWidth = kLanes<T>>
HWY_INLINE void TransposeVectors(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  constexpr hn::CappedTag<T, kWidth> d;
  constexpr int kCount = kBlockLanes<T>;
  hn::Vec<decltype(d)> rows[kCount];
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) rows[i] = LoadBlocks(d, from + i * from_stride, from_stride);
  if constexpr (kCount > 1) {
    // log2(kCount) perfect shuffles make a transpose.
#pragma GCC unroll 2
    for (int round = 0; round < kCount / 2; ++round) {
      hn::Vec<decltype(d)> mixed[kCount];
#pragma GCC unroll 2
      for (int i = 0; i < kCount / 2; ++i) {
        mixed[2 * i] = InterleaveLower(d, rows[i], rows[i + kCount / 2]);
        mixed[2 * i + 1] = InterleaveUpper(d, rows[i], rows[i + kCount / 2]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i) rows[i] = mixed[i];
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) hn::StoreU(rows[i], d, to + i * to_stride);
}

template <int kWidth, typename T>
HWY_INLINE void CopyRow(const T* from, T* to) {
  if constexpr (kWidth % kLanes<T> == 0) {
    constexpr hn::ScalableTag<T> d;
#pragma GCC unroll 4
    for (int j = 0; j < kWidth; j += kLanes<T>) hn::StoreU(hn::LoadU(d, from + j), d, to + j);
  } else {
    std::memcpy(to, from, kWidth * sizeof(T));
  }
}

// Copies `rows` rows of `from` to a panel of kWidth columns. Where `from` has fewer `columns` than
// that, zeros fill the last vector, since stale values could be subnormal and slow.
template <int kWidth, typename T>
HWY_INLINE void PackPanel(Matrix<const T> from, int64_t rows, int64_t columns, T* panel) {
  if (columns >= kWidth && from.column_stride == 1) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < rows; ++i) CopyRow<kWidth>(&from(i, 0), panel + i * kWidth);
    return;
  }
  columns = std::min<int64_t>(columns, kWidth);
  if constexpr (kWidth % kLanes<T> == 0) {
    constexpr hn::ScalableTag<T> d;
    const bool copies = from.column_stride == 1;
    for (int64_t i = 0; i < rows && (copies || columns % kLanes<T> != 0); ++i) {
      for (int64_t j = copies ? 0 : columns - columns % kLanes<T>; j < columns; j += kLanes<T>) {
        const row::Rest<T> lanes = {j, std::min(kLanes<T>, columns - j)};
        hn::StoreU(copies ? lanes.Load(&from(i, 0)) : hn::Zero(d), d, panel + i * kWidth + j);
      }
    }
    if (copies) return;
  }
  const int64_t vector_rows = from.row_stride == 1 ? rows - rows % kBlockLanes<T> : 0;
  const int64_t vector_columns = columns - columns % kLanes<T>;
  for (int64_t j = 0; j < vector_columns; j += kLanes<T>) {
    for (int64_t i = 0; i < vector_rows; i += kBlockLanes<T>) {
      TransposeVectors(&from(i, j), from.column_stride, panel + i * kWidth + j, kWidth);
    }
  }
  for (int64_t i = vector_columns == columns ? vector_rows : 0; i < rows; ++i) {
    for (int64_t j = i < vector_rows ? vector_columns : 0; j < columns; ++j) {
      panel[i * kWidth + j] = from(i, j);
    }
  }
}

// Packs `count` panels of a matrix of `rows` by `columns`, one after the other. Panel i starts at
// column first_column(i).
template <int kWidth, typename T, typename FirstColumn>
void PackPanels(Matrix<const T> from, int64_t rows, int64_t columns, int64_t count,
                FirstColumn first_column, T* panels) {
  // Packed rows are read a few at a time across all panels, which the prefetcher can follow.
  const int64_t step = from.column_stride == 1 && count > 1 ? 8 : rows;
  for (int64_t row = 0; row < rows; row += step) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t column = first_column(i);
      PackPanel<kWidth>(from.From(row, column), std::min(step, rows - row), columns - column,
                        panels + (i * rows + row) * kWidth);
    }
  }
}

}  // namespace opgrad::product::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
