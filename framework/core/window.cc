#include "opgrad/framework/core/window.h"

#include <cstdlib>

#include "opgrad/framework/core/strided.h"

namespace opgrad {

Window Window::Narrow(int axis, int64_t first, int64_t count, int64_t step) const {
  Window part = *this;
  part.shape[axis] = count;
  // A start or a step that is never used may be large enough to overflow.
  if (count > 0) part.offset += first * strides[axis];
  if (count > 1) part.strides[axis] *= step;
  return part;
}

Window Window::Transposed(const std::vector<int64_t>& order) const {
  Window result = *this;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    result.shape[axis] = shape[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

// A place in the packed copy is a number with a digit for each axis of this. If walking `part`
// never carries from one digit to the next, each of its strides is a fixed move along those axes.
std::optional<Window> Window::Through(const Window& part) const {
  const StridedWalk<1> walk(shape, {strides});
  int64_t lowest[kMaxRank], highest[kMaxRank];
  Window result(part.shape, part.strides, offset);
  for (int64_t digit = 0, rest = part.offset; digit < walk.rank();
       rest /= walk.axis(digit++).size) {
    lowest[digit] = highest[digit] = rest % walk.axis(digit).size;
    result.offset += lowest[digit] * walk.axis(digit).steps[0];
  }
  for (int axis = 0; axis < part.shape.rank(); ++axis) {
    int64_t rest = part.shape[axis] == 1 ? 0 : part.strides[axis];
    result.strides[axis] = 0;
    for (int digit = 0; digit < walk.rank(); rest /= walk.axis(digit++).size) {
      const int64_t move = rest % walk.axis(digit).size;
      (move < 0 ? lowest : highest)[digit] += move * (part.shape[axis] - 1);
      if (lowest[digit] < 0 || highest[digit] >= walk.axis(digit).size) return std::nullopt;
      result.strides[axis] += move * walk.axis(digit).steps[0];
    }
  }
  return result;
}

bool Window::packed() const {
  int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; step *= shape[axis--]) {
    if (shape[axis] != 1 && strides[axis] != step) return false;
  }
  return true;
}

bool Window::Within(int64_t count) const {
  if (shape.count() <= 0 || strides.rank() != shape.rank()) return false;
  int64_t first = offset, last = offset;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && std::abs(strides[axis]) > count / (shape[axis] - 1)) return false;
    (strides[axis] < 0 ? first : last) += (shape[axis] - 1) * strides[axis];
  }
  return first >= 0 && last < count;
}

}  // namespace opgrad
