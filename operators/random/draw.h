#pragma once

#include <algorithm>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/registry/kernel.h"

// What the kernels of random operators share.
namespace opgrad {

// Elements that are drawn at a time, which stay in the first-level cache.
inline constexpr int64_t kRandomTile = 1024;

// Write a tile of the numbers that DrawUniform and DrawNormal give, the latter to within rounding
// and only as far as `count`.
template <typename T>
void DrawUniformTile(RandomKey key, int64_t tile, T* out);
template <typename T>
void DrawNormalTile(RandomKey key, int64_t tile, T* out, int64_t count);

// out = uniform >= p ? x * scale : 0, for the first `count` elements of a tile.
template <typename T>
void DropTile(RandomKey key, int64_t tile, T p, T scale, const T* x, T* out, int64_t count);

inline void CheckKey(const OpInfo& op) {
  OPGRAD_REQUIRE(op.Has("Key"), "the input Key is missing.");
  OPGRAD_REQUIRE(Compatible(op.shape("Key"), {2}), op.Describe("Key"), "; a key is [2].");
}

// A kernel that calls work(key, tile, first element, count) for the tiles of Out.
template <typename Work>
Call BindRandomTiles(const KernelContext& k, Work work) {
  return [work, words = k.Input<int64_t>("Key"), count = k.shape("Out").count()] {
    constexpr int64_t kTilesAThread = 4;
    const RandomKey key{static_cast<uint64_t>(words[0]), static_cast<uint64_t>(words[1])};
    ParallelFor(DivideUp(count, kRandomTile), kTilesAThread, [&](int64_t tile, int64_t end) {
      for (; tile < end; ++tile) {
        const int64_t first = tile * kRandomTile;
        work(key, tile, first, std::min(kRandomTile, count - first));
      }
    });
  };
}

}  // namespace opgrad
