#pragma once

#include <string>

#include "opgrad/framework/core/tensor.h"

namespace opgrad {

// Reads NumPy's .npy, or IDX (MNIST's format) with or without gzip, told apart by content. The
// result is packed. An element type that opgrad lacks is widened to the next that holds all its
// values: float16 to float32; int8, int16 and uint16 to int32; uint32 to int64.
// Failures are Errors that name the file and the cause.
Tensor LoadTensor(const std::string& path);

// Writes .npy, atomically as WriteFile does.
void SaveTensor(const std::string& path, const Tensor& tensor);

}  // namespace opgrad
