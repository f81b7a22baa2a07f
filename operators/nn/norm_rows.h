#pragma once

#include <cstdint>

// The vector loops of layer_norm and rms_norm. Each reads a row from memory once and makes its
// other passes in the cache, which is why the backward loop needs no saved statistics.
namespace opgrad {

// Packed rows to normalise. `scale` and `bias` may be null.
template <typename T>
struct NormRows {
  int64_t count, length;
  bool centred;
  T epsilon;
  const T *x, *scale, *bias;
};

template <typename T>
struct NormLoops {
  void (*forward)(const NormRows<T>& rows, T* y);

  // Writes `dx`, and adds to `dscale` and `dbias`. `dx` may be null, and so may the other two
  // together.
  void (*backward)(const NormRows<T>& rows, const T* dy, T* dx, T* dscale, T* dbias);
};

// The loops for this machine.
template <typename T>
NormLoops<T> FindNormLoops();

}  // namespace opgrad
