#pragma once

#include <cstdint>

// The vector loops of attention, each on the scores of one query. Rows of scores and of their
// gradients are padded to whole cache lines, and the loops may overwrite the padding.
namespace opgrad {

template <typename T>
struct AttentionLoops {
  // Apply a row of Bias or of Mask, whose elements are `step` apart: 1, or 0 if it is broadcast.
  void (*add_bias)(const T* bias, int64_t step, T* scores, int64_t count);
  void (*hide)(const bool* mask, int64_t step, T* scores, int64_t count);

  // Softmax in place, except that a row of only -inf gives zeros.
  void (*weigh)(T* scores, int64_t count);

  // Turns the gradient of the weights into that of the scores, in place.
  void (*weigh_grad)(const T* weights, T* gradient, int64_t count);
};

// The loops for this machine.
template <typename T>
AttentionLoops<T> FindAttentionLoops();

}  // namespace opgrad
