#pragma once

#include <algorithm>
#include <cstdint>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/kernel/matrix_product.h"

namespace opgrad::product {

// The size, a multiple of `step`, that cuts `count` into as few blocks as `most` does but leaves no
// sliver at the end.
constexpr int64_t EvenBlock(int64_t count, int64_t most, int64_t step = 1) {
  return RoundUp(DivideUp(count, DivideUp(count, most)), step);
}

struct Range {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

// Calls visit(range) for consecutive ranges of at most `step` that cover [0, count).
template <typename Visitor>
void ForEachRange(int64_t count, int64_t step, Visitor visit) {
  for (int64_t at = 0; at < count; at += step) visit(Range{at, std::min(at + step, count)});
}

template <typename T>
struct Matrix {
  T* data;
  int64_t row_stride, column_stride;

  T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  Matrix From(int64_t row, int64_t column) const {
    return {&(*this)(row, column), row_stride, column_stride};
  }
  Matrix Transposed() const { return {data, column_stride, row_stride}; }
};

// A product with its operands, or a piece of one. No size is 0.
template <typename T>
struct Task {
  int64_t m, n, k;
  Matrix<const T> a, b;
  Matrix<T> c;
  T alpha;
  bool accumulate;
  std::span<const std::byte> upcoming;  // As for MatrixProduct.

  Task Block(Range rows, Range columns) const {
    Task block = *this;
    block.m = rows.size();
    block.n = columns.size();
    block.a = a.From(rows.begin, 0);
    block.b = b.From(0, columns.begin);
    block.c = c.From(rows.begin, columns.begin);
    return block;
  }

  // The share of these terms of each sum. It adds to the terms before it.
  Task Terms(Range terms) const {
    Task share = *this;
    share.k = terms.size();
    share.a = a.From(0, terms.begin);
    share.b = b.From(terms.begin, 0);
    share.accumulate = accumulate || terms.begin > 0;
    return share;
  }

  // The same product, written to the packed array `result` in place of C.
  Task Into(T* result) const { return {m, n, k, a, b, {result, n, 1}, alpha, false}; }

  // The same result, as C' = B' A'.
  Task Transposed() const {
    return {n, m, k, b.Transposed(), a.Transposed(), c.Transposed(), alpha, accumulate};
  }
};

// Tells `epilogue` that a block is final. MatrixProduct fills in the part.
inline void Finish(ProductEpilogue epilogue, Range rows, Range columns) {
  epilogue({0, rows.begin, rows.end, columns.begin, columns.end});
}

}  // namespace opgrad::product
