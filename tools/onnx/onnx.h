#pragma once

// ONNX models as programs. Link opgrad::onnx.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/runtime/scope.h"

namespace opgrad {

struct ImportOptions {
  // Inputs whose shape replaces the declared one, and inputs that become constants. A model needs
  // them if the rank of a value or the length of a loop depends on an input.
  std::map<std::string, Shape> shapes;
  std::map<std::string, Tensor> values;

  // Float initializers are parameters, except for scalars, masks, running statistics and settings
  // such as a Resize's scales. A parameter whose name starts with one of `freeze` is plain state,
  // unless it also starts with a longer one of `unfreeze`. A whole name in `unfreeze` makes a
  // parameter of any float initializer.
  std::vector<std::string> freeze;
  std::vector<std::string> unfreeze;
};

// An ONNX model's values keep their names in `program`, and its weights are in `scope`.
struct ImportedModel {
  Program program;
  Scope scope;
  Vars inputs;  // In the model's order, without those that have an initializer or a given value.
  Vars outputs;
};

// Reads a model, and its external data, which must lie within the model's folder. A model with
// unsupported operators is one Error that lists them all.
ImportedModel ImportOnnx(const std::string& path, const ImportOptions& options = {});

// The same from a model's bytes, which can have no external data.
ImportedModel ImportOnnxBytes(std::string_view bytes, const ImportOptions& options = {});

// Writes the part of `program` that computes `outputs` as a model, with the state that `scope`
// holds or else its initial values. Inputs that the outputs do not need are left out, and so are
// updates. Ops that cannot be exported are one Error that lists them all. State of 2 GB or more
// goes into the file `<path>.data`.
void ExportOnnx(const std::string& path, const Program& program, const Scope& scope,
                const Vars& outputs);

// The same model as bytes.
std::string ExportOnnxBytes(const Program& program, const Scope& scope, const Vars& outputs);

}  // namespace opgrad
