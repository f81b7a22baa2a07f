#pragma once

// ONNX models as programs. Link opgrad::onnx.

#include <string>
#include <string_view>

#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/runtime/scope.h"

namespace opgrad {

// An ONNX model's values keep their names in `program`, and its weights are in `scope`.
struct ImportedModel {
  Program program;
  Scope scope;
  Vars inputs;  // In the model's order, without those that have an initializer.
  Vars outputs;
};

// Reads a model, and its external data, which must lie within the model's folder. A model with
// unsupported operators is one Error that lists them all.
ImportedModel ImportOnnx(const std::string& path);

// The same from a model's bytes, which can have no external data.
ImportedModel ImportOnnxBytes(std::string_view bytes);

}  // namespace opgrad
