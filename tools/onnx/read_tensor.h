#pragma once

#include <onnx/onnx_pb.h>

#include <string>

#include "opgrad/tools/onnx/model.h"

namespace opgrad::onnx {

// External data lie beside `model_path`, which is empty for a model in memory.
Array ReadTensor(const ::onnx::TensorProto& proto, const std::string& model_path);

// With its zeros written out.
Array ReadTensor(const ::onnx::SparseTensorProto& proto, const std::string& model_path);

}  // namespace opgrad::onnx
