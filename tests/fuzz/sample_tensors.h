#pragma once

#include "opgrad/framework/core/text.h"
#include "opgrad/framework/io/npy.h"
#include "opgrad/framework/io/tensor_file.h"

namespace opgrad::fuzz {

// One of each dtype, and of ranks 0 to 3.
inline TensorsByName SampleTensors() {
  const Shape shapes[] = {{2, 3}, {}, {3}, {2, 0, 2}};
  TensorsByName tensors;
  for (DType dtype : kEveryDType) {
    tensors[ToString(dtype)] = Tensor::Full(shapes[static_cast<int>(dtype) % 4], 1, dtype);
  }
  return tensors;
}

inline std::string ToNpy(const Tensor& tensor) {
  return StrCat(EncodeNpyHeader(tensor.type()), BytesOf(tensor));
}

}  // namespace opgrad::fuzz
