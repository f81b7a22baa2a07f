#pragma once

#include <cstdint>

// For counts that are not negative, and far from overflowing.
namespace opgrad {

constexpr int64_t DivideUp(int64_t count, int64_t step) { return (count + step - 1) / step; }
constexpr int64_t RoundUp(int64_t count, int64_t step) { return DivideUp(count, step) * step; }

}  // namespace opgrad
