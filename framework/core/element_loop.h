#pragma once

#include <cstdint>

namespace opgrad {

// Computes output[i] from inputs[0][i], inputs[1][i], ... for each i in [0, count). The arrays are
// packed and need no alignment beyond their element's. The output may be the very same array as an
// input, but may not overlap one otherwise. Nothing beyond `count` is read or written.
using ElementLoop = void (*)(const void* const* inputs, void* output, int64_t count);

}  // namespace opgrad
