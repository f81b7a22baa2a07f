#pragma once

#include <cstdint>

// The vector loops of the norms that take statistics of each row. Each reads a row from memory once
// and makes its other passes in the cache, which is why the backward loop needs no saved
// statistics.
namespace opgrad {

// Packed rows to normalise. `scale` and `bias` may be null.
template <typename T>
struct NormRows {
  int64_t count, length;
  bool centred;
  T epsilon;
  const T *x, *scale, *bias;

  // For loops by channel, in which an entry of `scale` serves a run of elements. They start over
  // after `channels` entries, and the first row starts at `first_channel`.
  int64_t run, channels, first_channel;
};

template <typename T>
struct NormLoops {
  void (*forward)(const NormRows<T>& rows, T* y);

  // Writes `dx`, and adds to `dscale` and `dbias`, which are padded to whole cache lines. `dx` may
  // be null, and so may the other two together.
  void (*backward)(const NormRows<T>& rows, const T* dy, T* dx, T* dscale, T* dbias);
};

// The loops for this machine.
template <typename T>
NormLoops<T> FindNormLoops(bool by_channel);

}  // namespace opgrad
