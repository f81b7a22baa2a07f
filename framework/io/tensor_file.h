#pragma once

#include <functional>
#include <map>
#include <string>

#include "opgrad/framework/core/tensor.h"

// Files of tensors. Formats are told apart by content, and results are packed. An element type that
// opgrad lacks is widened to the next that holds all its values: float16 and bfloat16 to float32;
// int8, int16 and uint16 to int32; uint32 to int64. Files are replaced atomically, as by WriteFile.
// Failures are Errors that name the file and the cause.
namespace opgrad {

using TensorsByName = std::map<std::string, Tensor, std::less<>>;  // As Scope::Values.

// Text that a safetensors file holds beside its tensors.
using Metadata = std::map<std::string, std::string>;

// Reads NumPy's .npy or IDX (MNIST's format), with or without gzip, or an .npz or safetensors file
// that holds a single tensor.
Tensor LoadTensor(const std::string& path);

// Writes .npy.
void SaveTensor(const std::string& path, const Tensor& tensor);

// Reads NumPy's .npz or safetensors, and sets `metadata`, if given.
TensorsByName LoadTensors(const std::string& path, Metadata* metadata = nullptr);

// The metadata alone: none of the tensors is read.
Metadata LoadMetadata(const std::string& path);

// Writes the format that the path ends in: ".npz" (uncompressed, and without metadata) or
// ".safetensors".
void SaveTensors(const std::string& path, const TensorsByName& tensors,
                 const Metadata& metadata = {});

}  // namespace opgrad
