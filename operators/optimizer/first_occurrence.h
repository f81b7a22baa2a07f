#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// Finds for each of `count` integers the position of the first that equals it, with a hash table of
// positions that is at most half full.
class FirstOccurrences {
 public:
  FirstOccurrences(const KernelContext& k, int64_t count)
      : count_(count),
        bits_(std::bit_width(static_cast<uint64_t>(count)) + 1),
        table_(k.Scratch<int64_t>(int64_t{1} << bits_)) {}

  template <typename T>
  void Find(const T* x, int64_t* firsts) const {
    constexpr int64_t kFree = -1;
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    int64_t* const table = table_.data();
    const int64_t count = count_, mask = table_.size() - 1;
    const int shift = 64 - bits_;
    std::ranges::fill(table_, kFree);
    for (int64_t i = 0; i < count; ++i) {
      auto slot = static_cast<int64_t>(static_cast<uint64_t>(x[i]) * kGoldenRatio >> shift);
      while (table[slot] != kFree && x[table[slot]] != x[i]) slot = (slot + 1) & mask;
      if (table[slot] == kFree) table[slot] = i;
      firsts[i] = table[slot];
    }
  }

 private:
  int64_t count_;
  int bits_;
  Buffer<int64_t> table_;
};

}  // namespace opgrad
