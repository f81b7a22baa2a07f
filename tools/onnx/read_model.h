#pragma once

#include <string>
#include <string_view>

#include "opgrad/tools/onnx/model.h"

namespace opgrad::onnx {

// With its external data. Errors give the cause, and the caller adds the path.
Model ReadModel(const std::string& path);

// A ModelProto or a TensorProto that has no external data.
Model ParseModel(std::string_view bytes);
Array ParseArray(std::string_view bytes);

}  // namespace opgrad::onnx
