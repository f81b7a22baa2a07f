#pragma once

#include <string>
#include <string_view>

#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/io/stored_array.h"

namespace opgrad {

// NumPy's .npy: a magic string, a version, a Python dictionary that describes the array, and then
// the elements.

// The longest header of version 1, with what precedes it. Only structured types need more.
inline constexpr int64_t kMaxNpyHeaderBytes = 12 + 65535;

bool IsNpy(std::string_view bytes);

// Versions 1 to 3. Needs IsNpy(bytes).
StoredArray ParseNpyHeader(std::string_view bytes);

// What precedes the elements of a packed tensor: version 1, C order, little-endian.
std::string EncodeNpyHeader(const TensorType& tensor_type);

}  // namespace opgrad
