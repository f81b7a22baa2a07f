#pragma once

#include <string>

#include "opgrad/tools/onnx/recognize/pattern.h"

namespace opgrad::onnx::recognize {

// Whether a value is "x" with its last two axes swapped in the way that suits any rank: reshaped to
// three axes, transposed and reshaped back.
bool FitsSwappedAxes(const Source& source, const std::string& name, Match& match);

}  // namespace opgrad::onnx::recognize
