#pragma once

#include <string>

#include "opgrad/framework/io/tensor_set.h"

namespace opgrad {

// NumPy's .npz: a zip archive with a .npy file for each name. LoadTensors and SaveTensors are the
// way in for users.

TensorSet OpenNpz(const InputFile& file);

// Uncompressed, as by numpy.savez. The same tensors give the same bytes.
void SaveNpz(const std::string& path, const TensorsByName& tensors);

}  // namespace opgrad
