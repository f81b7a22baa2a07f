#pragma once

#include <string>
#include <string_view>

#include "opgrad/framework/io/tensor_set.h"

namespace opgrad {

// safetensors: the length of a JSON header, the header, and then the tensors' elements without
// gaps. LoadTensors and SaveTensors are the way in for users.

inline constexpr int64_t kMaxSafetensorsHeaderBytes =
    100'000'000;  // As in the format's own reader.

bool IsSafetensors(std::string_view start);

// Needs IsSafetensors.
TensorSet OpenSafetensors(const InputFile& file);

// Whatever the path ends in.
void SaveSafetensors(const std::string& path, const TensorsByName& tensors,
                     const Metadata& metadata);

}  // namespace opgrad
