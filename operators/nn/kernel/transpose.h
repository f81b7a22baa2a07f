#pragma once

#include <cstdint>

namespace opgrad {

// to[j * to_stride + i] = from[i * from_stride + j], for i below `rows` and j below `columns`. It
// moves a few planes of an image to channels last, or back, on the calling thread.
template <typename T>
using TransposeLoop = void (*)(const T* from, int64_t from_stride, int64_t rows, int64_t columns,
                               T* to, int64_t to_stride);

// The one for this machine.
template <typename T>
TransposeLoop<T> FindTransposeLoop();

}  // namespace opgrad
