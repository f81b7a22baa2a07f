#pragma once

#include <cstdint>
#include <string_view>

#include "opgrad/framework/io/stored_array.h"

namespace opgrad {

// IDX, the format of MNIST: two zero bytes, a type code, the rank, then the sizes and the elements,
// all big-endian.

inline constexpr int64_t kMaxIdxHeaderBytes = 4 + 4 * 255;

bool IsIdx(std::string_view bytes);

// Needs IsIdx(bytes).
StoredArray ParseIdxHeader(std::string_view bytes);

}  // namespace opgrad
