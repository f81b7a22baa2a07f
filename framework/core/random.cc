#include "opgrad/framework/core/random.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace opgrad {
namespace {

constexpr int kWords = 4;
using Words = std::array<uint32_t, kWords>;

uint32_t High(uint64_t bits) { return static_cast<uint32_t>(bits >> 32); }
uint32_t Low(uint64_t bits) { return static_cast<uint32_t>(bits); }

// Philox4x32-10. Its library, Random123, is missing from too many systems to need for ten lines.
Words Block(RandomKey key, uint64_t index) {
  Words x = {Low(index), High(index), Low(key.high), High(key.high)};
#pragma GCC unroll 10
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * x[0], second = uint64_t{0xCD9E8D57} * x[2];
    x = {High(second) ^ x[1] ^ (Low(key.low) + round * 0x9E3779B9), Low(second),
         High(first) ^ x[3] ^ (High(key.low) + round * 0xBB67AE85), Low(first)};
  }
  return x;
}

// A float is its double cut short, so both dtypes see the same draw, and neither reaches 1.
template <typename T>
T Unit(uint32_t bits) {
  return std::is_same_v<T, float> ? static_cast<T>(bits >> 8) * T{0x1p-24} : bits * T{0x1p-32};
}

template <typename T, typename Transform>
void Draw(RandomKey key, int64_t first, int64_t count, T* out, Transform transform) {
  for (int64_t at = first; at < first + count;) {
    T values[kWords];
    transform(Block(key, at / kWords), values);
    const int64_t end = std::min(first + count, (at / kWords + 1) * kWords);
    for (; at < end; ++at) out[at - first] = values[at % kWords];
  }
}

}  // namespace

RandomKey RandomKey::Fold(uint64_t salt) const {
  // The complement keeps derived keys apart from the numbers that this key draws.
  const Words words = Block({~high, low}, salt);
  return {uint64_t{words[0]} << 32 | words[1], uint64_t{words[2]} << 32 | words[3]};
}

RandomKey RandomKey::Fold(std::string_view salt) const {
  RandomKey key = Fold(salt.size());
  for (unsigned char byte : salt) key = key.Fold(byte);
  return key;
}

template <typename T>
void DrawUniform(RandomKey key, int64_t first, int64_t count, T* out) {
  Draw(key, first, count, out, [](const Words& words, T* values) {
    for (int i = 0; i < kWords; ++i) values[i] = Unit<T>(words[i]);
  });
}

template <typename T>
void DrawNormal(RandomKey key, int64_t first, int64_t count, T* out) {
  Draw(key, first, count, out, [](const Words& words, T* values) {
    for (int i = 0; i < kWords; i += 2) {  // Box and Muller's transform.
      const double radius = std::sqrt(-2 * std::log(1 - Unit<double>(words[i])));
      const double angle = 2 * std::numbers::pi * Unit<double>(words[i + 1]);
      values[i] = static_cast<T>(radius * std::cos(angle));
      values[i + 1] = static_cast<T>(radius * std::sin(angle));
    }
  });
}

template void DrawUniform(RandomKey, int64_t, int64_t, float*);
template void DrawUniform(RandomKey, int64_t, int64_t, double*);
template void DrawNormal(RandomKey, int64_t, int64_t, float*);
template void DrawNormal(RandomKey, int64_t, int64_t, double*);

}  // namespace opgrad
