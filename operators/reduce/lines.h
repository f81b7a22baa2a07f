#pragma once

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

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace opgrad
