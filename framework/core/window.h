#pragma once

#include <optional>
#include <vector>

#include "opgrad/framework/core/shape.h"

namespace opgrad {

// Some of the elements of a packed array, as a strided array.
struct Window {
  // All of them.
  explicit Window(const Shape& whole) : shape(whole), strides(PackedStrides(whole)) {}
  Window(const Shape& shape, const Strides& strides, int64_t offset = 0)
      : shape(shape), strides(strides), offset(offset) {}

  // This, with only `count` places of `axis`: first, first + step, and so on.
  Window Narrow(int axis, int64_t first, int64_t count, int64_t step = 1) const;

  // Its axis i is axis `order[i]` of this.
  Window Transposed(const std::vector<int64_t>& order) const;

  // `part`, a window of a packed copy of this, as a window of the array behind this. Nothing if no
  // strides can say that, as when a reshape merges transposed axes. Neither may be empty.
  std::optional<Window> Through(const Window& part) const;

  // Whether its elements lie in row-major order without gaps.
  bool packed() const;

  // Whether it is not empty, and lies inside an array of `count` elements.
  bool Within(int64_t count) const;

  Shape shape;
  Strides strides;
  int64_t offset = 0;
};

}  // namespace opgrad
