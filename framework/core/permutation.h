#pragma once

#include <cstdint>
#include <vector>

namespace opgrad {

// The order of axes that undoes a transpose by `order`, which names each axis once, from 0 up.
inline std::vector<int64_t> InversePermutation(const std::vector<int64_t>& order) {
  std::vector<int64_t> inverse(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

}  // namespace opgrad
