#pragma once

#include "opgrad/tools/onnx/model.h"
#include "opgrad/tools/onnx/onnx.h"

namespace opgrad::onnx {

enum class Role : uint8_t { kConstant, kState, kParameter };

// What each initializer becomes. ONNX does not say which were trained, so their use decides.
std::vector<Role> AssignRoles(const GraphDef& graph, const ImportOptions& options);

}  // namespace opgrad::onnx
