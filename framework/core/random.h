#pragma once

#include <cstdint>
#include <string_view>

namespace opgrad {

// Names an endless sequence of random numbers. Element i depends on the key and i alone, so a
// range can be drawn in any order and on any number of threads.
struct RandomKey {
  uint64_t high = 0;
  uint64_t low = 0;

  // An independent key for each value of `salt`.
  RandomKey Fold(uint64_t salt) const;
  RandomKey Fold(std::string_view salt) const;
};

// Write elements [first, first + count) of the key's sequence. T is float or double.
template <typename T>
void DrawUniform(RandomKey key, int64_t first, int64_t count, T* out);  // In [0, 1).
template <typename T>
void DrawNormal(RandomKey key, int64_t first, int64_t count, T* out);

}  // namespace opgrad
