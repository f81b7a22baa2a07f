#pragma once

#include <cstdint>

namespace opgrad {

// out = (x - centre) * slope + offset, plus w * gain where there is a w.
template <typename T>
struct ChannelMap {
  const T* centre;
  const T* slope;
  const T* offset;
  const T* gain = nullptr;
};

// Vector loops over `count` values, in packed rows of `width` of which the last may be short. In
// `run`, all values share one channel, and so one centre, sum and so on. In `columns`, each column
// has its own.
template <typename T>
struct ChannelLoops {
  struct Form {
    // Adds w to `sum` and w * (x - centre) to `product`. A null w stands for x - centre.
    void (*reduce)(const T* x, const T* w, int64_t count, int64_t width, const T* centre,
                   double* sum, double* product);
    void (*map)(const T* x, const T* w, int64_t count, int64_t width, const ChannelMap<T>& map,
                T* out);
  };

  Form run, columns;
};

// Those for this machine.
template <typename T>
ChannelLoops<T> FindChannelLoops();

}  // namespace opgrad
