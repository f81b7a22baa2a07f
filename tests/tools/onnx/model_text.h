#pragma once

#include <onnx/defs/parser.h>

#include <string>

#include "opgrad/framework/core/error.h"
#include "opgrad/tools/onnx/onnx.h"

namespace opgrad {

// From a graph in ONNX's text syntax, and any functions after it.
inline ::onnx::ModelProto ModelFromText(const std::string& text, int opset = 18) {
  const std::string whole =
      StrCat("<ir_version: 8, opset_import: [\"\": ", opset, ", \"mine\": 1]>\n", text);
  ::onnx::ModelProto model;
  const auto status = ::onnx::OnnxParser::Parse(model, whole.c_str());
  OPGRAD_REQUIRE(status.IsOK(), "the test's text is wrong: ", status.ErrorMessage());
  return model;
}

inline ImportedModel ImportText(const std::string& text, const ImportOptions& options = {}) {
  return ImportOnnxBytes(ModelFromText(text).SerializeAsString(), options);
}

}  // namespace opgrad
