#pragma once

#include <string>

#include "opgrad/tools/onnx/recognize/pattern.h"

// Finds the operators that exporters spell out, so that they reach their fast kernels.
namespace opgrad::onnx::recognize {

// `slow` is the value `name` as its nodes compute it, and has yet to get that name. If it ends a
// pattern, returns a shortcut to it, which leaves the values on the way as they are. Otherwise
// returns `slow`.
Var Shorten(const Source& source, const std::string& name, const Var& slow);

// Each adds the operator that the value `name` spells, or returns an empty Var.
Var FindAttention(const Source& source, const std::string& name, Match& match);
Var FindGelu(const Source& source, const std::string& name, Match& match);
Var FindLogSoftmax(const Source& source, const std::string& name, Match& match);
Var FindNorm(const Source& source, const std::string& name, Match& match);

}  // namespace opgrad::onnx::recognize
