#pragma once

#include <algorithm>
#include <cstdint>

#include "opgrad/framework/core/shape.h"

namespace opgrad {

// A packed array seen as [outer, length, inner]: outer * inner lines of `length` elements each,
// which lie `inner` apart. Lines are numbered in the order of a reduction's results.
struct Lines {
  static Lines Along(const Shape& shape, int axis) {
    return {shape.Slice(0, axis).count(), shape[axis], shape.Slice(axis + 1, shape.rank()).count()};
  }

  int64_t count() const { return outer * inner; }

  // The offset of a line's first element.
  int64_t Start(int64_t line) const {
    return inner == 1 ? line * length : line / inner * length * inner + line % inner;
  }

  // How many lines hold about `elements`: the grain for ParallelFor.
  int64_t Holding(int64_t elements) const { return elements / std::max<int64_t>(length, 1); }

  // The least grain for work that writes along the lines. Threads that cut short rows would fight
  // over cache lines.
  int64_t LeastToWrite() const { return std::min<int64_t>(inner, 64); }

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

// One thread's share: the first `length` elements of lines [begin, end).
struct LineRange {
  Lines lines;
  int64_t begin;
  int64_t end;
  int64_t length = lines.length;
};

// Cuts a range into bands: at most `widest` lines that lie side by side in memory.
class BandWalk {
 public:
  BandWalk(const LineRange& range, int64_t widest)
      : line(range.begin),
        start(range.lines.Start(line)),
        lines_(range.lines),
        end_(range.end),
        widest_(widest),
        column_(line % lines_.inner) {}

  // Moves to the first band, or the next. False once there is none.
  bool Next() {
    line += width;
    start += width;
    column_ += width;
    if (column_ == lines_.inner) {
      column_ = 0;
      start += (lines_.length - 1) * lines_.inner;
    }
    width = std::min({widest_, lines_.inner - column_, end_ - line});
    return width > 0;
  }

  int64_t line;   // The band's first.
  int64_t start;  // The offset of its first element.
  int64_t width = 0;

 private:
  Lines lines_;
  int64_t end_;
  int64_t widest_;
  int64_t column_;
};

}  // namespace opgrad
