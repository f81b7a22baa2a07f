#pragma once

#include <map>
#include <string>

#include "opgrad/framework/io/stored_array.h"

namespace opgrad::onnx {

// The tensor that a TensorProto's `external_data` entries point to. The file must be a regular one
// within the folder of `model_path`.
Tensor ReadExternalData(const std::string& model_path,
                        const std::map<std::string, std::string>& entries, StoredArray array);

}  // namespace opgrad::onnx
