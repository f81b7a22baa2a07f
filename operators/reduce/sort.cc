// Neither sort branches on a key. A sort that compares would mispredict every other branch.

#include "opgrad/operators/reduce/sort.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <type_traits>
#include <utility>

#include "opgrad/framework/core/wide.h"

namespace opgrad {
namespace {

// An entry's place is the number of those that come before it, counted for a vector of entries at a
// time. That is quadratic, but the fastest way for a few hundred.
template <int kBytes, typename Key>
void SortByCounting(Entries<Key> given, int64_t count, int64_t* sorted) {
  using Vector [[gnu::vector_size(kBytes)]] = Key;
  constexpr int64_t kLanes = kBytes / sizeof(Key);
  Vector lanes;
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = lane;
  for (int64_t next = 0; next < count; next += kLanes) {
    const int64_t first = std::min(next, count - kLanes);
    Vector own, places = {};
    __builtin_memcpy(&own, given.keys + first, kBytes);
    // A comparison gives -1 where it holds.
    for (int64_t i = 0; i < first; ++i) places -= given.keys[i] <= own;
    for (Key i = 0; i < kLanes; ++i) {
      const Key other = given.keys[first + i];
      places -= i < lanes ? other <= own : other < own;
    }
    for (int64_t i = first + kLanes; i < count; ++i) places -= given.keys[i] < own;
    for (int lane = 0; lane < kLanes; ++lane) sorted[places[lane]] = given.positions[first + lane];
  }
}

// With the widest vector that the entries fill.
template <int kBytes, typename Key>
void SortFew(Entries<Key> given, int64_t count, int64_t* sorted) {
  if constexpr (kBytes > sizeof(Key)) {
    if (count * sizeof(Key) < kBytes) return SortFew<kBytes / 2>(given, count, sorted);
  }
  SortByCounting<kBytes>(given, count, sorted);
}

// A byte at a time, from the lowest up.
template <typename Key>
const int64_t* SortByDigits(Entries<Key> from, Entries<Key> to, int64_t count) {
  const auto digit = [](Key key, size_t place) {
    const std::make_unsigned_t<Key> ordered = key ^ std::numeric_limits<Key>::min();
    return static_cast<uint8_t>(ordered >> (8 * place));
  };
  int64_t tallies[sizeof(Key)][256] = {};
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 8
    for (size_t place = 0; place < sizeof(Key); ++place)
      ++tallies[place][digit(from.keys[i], place)];
  }
  for (size_t place = 0; place < sizeof(Key); ++place) {
    auto& next = tallies[place];
    if (next[digit(from.keys[0], place)] == count) continue;
    std::exclusive_scan(std::begin(next), std::end(next), next, int64_t{0});
    for (int64_t i = 0; i < count; ++i) {
      const Key key = from.keys[i];
      const int64_t at = next[digit(key, place)]++;
      to.keys[at] = key;
      to.positions[at] = from.positions[i];
    }
    std::swap(from, to);
  }
  return from.positions;
}

}  // namespace

template <typename Key>
const int64_t* SortPositions(Entries<Key> given, Entries<Key> spare, int64_t count) {
  if (count > 4 * VectorBytes()) return SortByDigits(given, spare, count);
  RunWide([=]<int kBytes>() { SortFew<kBytes>(given, count, spare.positions); });
  return spare.positions;
}

template const int64_t* SortPositions(Entries<int32_t>, Entries<int32_t>, int64_t);
template const int64_t* SortPositions(Entries<int64_t>, Entries<int64_t>, int64_t);

}  // namespace opgrad
