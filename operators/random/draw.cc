// The generator of framework/core/random.cc, Philox 4x32-10, with a block in each vector lane.

#include "opgrad/operators/random/draw.h"

#include <numbers>

#include "opgrad/framework/kernel/dispatch.h"
#include "opgrad/framework/kernel/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/random/draw.cc"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A word is the low half of a 64-bit lane, whose high half is never read. That is the form that the
// widening multiplication takes and gives, so no round shuffles.
using Lanes = hn::ScalableTag<uint64_t>;
using Words = hn::Vec<Lanes>;

HWY_INLINE Words WideProduct(Words words, uint32_t factor) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(Lanes(), uint64_t{static_cast<uint32_t>(hn::GetLane(words))} * factor);
#else
  const hn::Repartition<uint32_t, Lanes> halves;
  return hn::MulEven(hn::BitCast(halves, words), hn::Set(halves, factor));
#endif
}

HWY_INLINE Words Pair(Words first, Words second) {
  return hn::Or(hn::And(first, hn::Set(Lanes(), UINT32_MAX)), hn::ShiftLeft<32>(second));
}

struct Blocks {
  HWY_INLINE void Round(Words key0, Words key1) {
    const Words a = WideProduct(w0, 0xD2511F53), b = WideProduct(w2, 0xCD9E8D57);
    *this = {hn::ShiftRight<32>(b) ^ (w1 ^ key0), b, hn::ShiftRight<32>(a) ^ (w3 ^ key1), a};
  }

  Words w0, w1, w2, w3;
};

void DrawBits(RandomKey key, int64_t tile, uint32_t* bits) {
  constexpr int64_t kBlocks = kRandomTile / 4;
  constexpr int kRounds = 10;
  constexpr int kChains = 4;  // Each round waits for the last, so several run side by side.
  const Lanes d;
  const int64_t lanes = hn::Lanes(d);
  const Words high = hn::Set(d, key.high);
  Words counter = hn::Iota(d, tile * kBlocks);
  HWY_ALIGN uint64_t pairs[2 * kBlocks];
  for (uint64_t* next = pairs; next < std::end(pairs);) {
    Blocks chains[kChains];
#pragma GCC unroll kChains
    for (Blocks& blocks : chains) {
      blocks = {counter, hn::ShiftRight<32>(counter), high, hn::ShiftRight<32>(high)};
      counter = counter + hn::Set(d, lanes);
    }
#pragma GCC unroll kRounds
    for (uint64_t round = 0; round < kRounds; ++round) {
      const Words key0 = hn::Set(d, key.low + round * 0x9E3779B9);
      const Words key1 = hn::Set(d, (key.low >> 32) + round * 0xBB67AE85);
#pragma GCC unroll kChains
      for (Blocks& blocks : chains) blocks.Round(key0, key1);
    }
#pragma GCC unroll kChains
    for (const Blocks& blocks : chains) {
      hn::StoreInterleaved2(Pair(blocks.w0, blocks.w1), Pair(blocks.w2, blocks.w3), d, next);
      next += 2 * lanes;
    }
  }
  hwy::CopyBytes<sizeof(pairs)>(pairs, bits);
}

template <typename T>
void Uniform(RandomKey key, int64_t tile, T* out) {
  HWY_ALIGN uint32_t bits[kRandomTile];
  DrawBits(key, tile, bits);
  for (int64_t i = 0; i < kRandomTile; ++i) {
    if constexpr (std::is_same_v<T, float>) {
      out[i] = static_cast<float>(static_cast<int32_t>(bits[i] >> 8)) * 0x1p-24F;
    } else {
      out[i] = bits[i] * 0x1p-32;
    }
  }
}

template <typename T>
void Drop(RandomKey key, int64_t tile, T p, T scale, const T* x, T* out, int64_t count) {
  HWY_ALIGN T uniform[kRandomTile];
  Uniform(key, tile, uniform);
  const hn::ScalableTag<T> d;
  int64_t i = 0;
  for (const int64_t lanes = hn::Lanes(d); i + lanes <= count; i += lanes) {
    const auto kept = hn::Ge(hn::Load(d, uniform + i), hn::Set(d, p));
    hn::StoreU(hn::IfThenElseZero(kept, hn::Mul(hn::LoadU(d, x + i), hn::Set(d, scale))), d,
               out + i);
  }
  for (; i < count; ++i) out[i] = uniform[i] >= p ? x[i] * scale : 0;
}

// HWY_EXPORT takes no templates.
void Uniform32(RandomKey key, int64_t tile, float* out) { Uniform(key, tile, out); }
void Uniform64(RandomKey key, int64_t tile, double* out) { Uniform(key, tile, out); }
void Drop32(RandomKey key, int64_t tile, float p, float scale, const float* x, float* out,
            int64_t count) {
  Drop(key, tile, p, scale, x, out, count);
}
void Drop64(RandomKey key, int64_t tile, double p, double scale, const double* x, double* out,
            int64_t count) {
  Drop(key, tile, p, scale, x, out, count);
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(Uniform32);
HWY_EXPORT(Uniform64);
HWY_EXPORT(Drop32);
HWY_EXPORT(Drop64);

template <typename T>
void DrawUniformTile(RandomKey key, int64_t tile, T* out) {
  if constexpr (std::is_same_v<T, float>) {
    OPGRAD_DISPATCH(Uniform32)(key, tile, out);
  } else {
    OPGRAD_DISPATCH(Uniform64)(key, tile, out);
  }
}

template <typename T>
void DropTile(RandomKey key, int64_t tile, T p, T scale, const T* x, T* out, int64_t count) {
  if constexpr (std::is_same_v<T, float>) {
    OPGRAD_DISPATCH(Drop32)(key, tile, p, scale, x, out, count);
  } else {
    OPGRAD_DISPATCH(Drop64)(key, tile, p, scale, x, out, count);
  }
}

template <typename T>
void DrawNormalTile(RandomKey key, int64_t tile, T* out, int64_t count) {
  constexpr int64_t kPairs = kRandomTile / 2;
  double uniform[kRandomTile], radius[kPairs], angle[kPairs], logs[kPairs], cos[kPairs],
      sin[kPairs];
  const int64_t pairs = (count + 1) / 2;
  const auto apply = [pairs](ElementLoop (*function)(DType), const void* from, double* to) {
    function(DType::kFloat64)(&from, to, pairs);
  };
  DrawUniformTile(key, tile, uniform);
  for (int64_t i = 0; i < pairs; ++i) {
    radius[i] = 1 - uniform[2 * i];
    angle[i] = 2 * std::numbers::pi * uniform[2 * i + 1];
  }
  apply(vectorized::Log, radius, logs);
  for (int64_t i = 0; i < pairs; ++i) logs[i] *= -2;
  apply(vectorized::Sqrt, logs, radius);
  apply(vectorized::Cos, angle, cos);
  apply(vectorized::Sin, angle, sin);
  for (int64_t i = 0; i < pairs; ++i) {
    out[2 * i] = static_cast<T>(radius[i] * cos[i]);
    out[2 * i + 1] = static_cast<T>(radius[i] * sin[i]);
  }
}

template void DrawUniformTile(RandomKey, int64_t, float*);
template void DrawUniformTile(RandomKey, int64_t, double*);
template void DrawNormalTile(RandomKey, int64_t, float*, int64_t);
template void DrawNormalTile(RandomKey, int64_t, double*, int64_t);
template void DropTile(RandomKey, int64_t, float, float, const float*, float*, int64_t);
template void DropTile(RandomKey, int64_t, double, double, const double*, double*, int64_t);

}  // namespace opgrad
#endif
