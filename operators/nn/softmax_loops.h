#pragma once

#include "opgrad/framework/core/threads.h"
#include "opgrad/operators/reduce/lines.h"

namespace opgrad {

// Vector loops for softmax and its kin, over lines that are not empty. Each finishes a line while
// it is in the cache, so every array passes through memory once. T is float or double.
template <typename T>
struct SoftmaxLoops {
  using Forward = void (*)(const LineRange&, const T* x, T* y);
  using Backward = void (*)(const LineRange&, const T* y, const T* dy, T* dx);

  // For this machine.
  static SoftmaxLoops Get();

  Forward softmax;
  Forward log_softmax;
  Backward softmax_grad;
  Backward log_softmax_grad;

  // The next two serve cross entropy. `weight` goes by class, and may be null for ones. The arrays
  // of one value a line start at the range's first line.

  // Each line's largest x, and the log of the sum of exp(x - largest). Unless it is null, `spread`
  // gets the sum of weight * (largest - x).
  void (*normalizers)(const LineRange&, const T* x, const T* weight, T* largest, T* log_sum,
                      T* spread);

  // y = scale * softmax(x) - shift * weight
  void (*affine_softmax)(const LineRange&, const T* x, const T* weight, const T* scale,
                         const T* shift, T* y);
};

// The lines that are worth a thread. An exponential costs several copies, and so does starting on a
// row.
inline int64_t SoftmaxGrain(const Lines& lines) {
  return std::max(kCheapGrain / 2 / (lines.length + (lines.inner == 1 ? 48 : 0) + 1),
                  lines.LeastToWrite());
}

}  // namespace opgrad
