#pragma once

#include <string>
#include <string_view>

#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/io/stored_array.h"

namespace opgrad {

// NumPy's .npy: a magic string, a version, a Python dictionary that describes the array, and then
// the elements.

bool IsNpy(std::string_view bytes);

// Versions 1 to 3. Needs IsNpy(bytes).
StoredArray ParseNpyHeader(std::string_view bytes);

// A whole file: version 1, C order, the host's byte order.
std::string EncodeNpy(const Tensor& tensor);

}  // namespace opgrad
