#pragma once

#include <cstdint>

#include "opgrad/framework/graph/op.h"

// What the operators that take indices share. Each has the inputs X and Index, and an `axis`.
namespace opgrad {

[[noreturn]] void FailOnIndex(int64_t index, int64_t size);

// `index` in [0, size), where a negative one counts from the end. One out of range is an Error.
inline int64_t NormalizeIndex(int64_t index, int64_t size) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(size)) [[likely]] {
    return index;
  }
  if (index >= 0 || index < -size) FailOnIndex(index, size);
  return index + size;
}

// Index, as int64 places in [0, size) along X's axis.
Var NormalizedIndex(const OpContext& op);

// The op's axis, from 0 up. Refuses an Index that is out of range whatever the run feeds, which a
// kernel would not get to see if the result is empty.
int IndexedAxis(const OpInfo& op);

// X's shape, with that of Index in place of `axis`.
Shape GatheredShape(const OpInfo& op, int axis);

// 0, 1, 2, ... along one axis of `x`, in a shape that broadcasts against it.
Var PlacesAlong(const Var& x, int64_t axis);

}  // namespace opgrad
