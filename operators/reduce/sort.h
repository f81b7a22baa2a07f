#pragma once

#include <cstdint>

namespace opgrad {

// Keys, each with a position that travels with it.
template <typename Key>
struct Entries {
  Key* keys;
  int64_t* positions;
};

// A stable sort of `count` entries by key, for int32_t or int64_t. It overwrites both `given` and
// `spare`, and returns the sorted positions, which lie in one of them.
template <typename Key>
const int64_t* SortPositions(Entries<Key> given, Entries<Key> spare, int64_t count);

}  // namespace opgrad
