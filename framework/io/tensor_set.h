#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "opgrad/framework/io/open_file.h"
#include "opgrad/framework/io/stored_array.h"
#include "opgrad/framework/io/tensor_file.h"

namespace opgrad {

// What the headers of a file of named tensors say. No tensor is read until it is asked for, so a
// file can be refused, or read in part, without the cost of its data. Errors leave out the path.
struct TensorSet {
  struct Entry {
    StoredArray array;
    std::function<Tensor()> read;
  };

  std::vector<std::string> Names() const;

  // These must fit in memory together.
  TensorsByName Read(const std::vector<std::string>& names) const;

  std::map<std::string, Entry> entries;
  Metadata metadata;
};

// Whether a file that starts with these bytes is .npz or safetensors.
bool IsTensorSet(std::string_view start);

// `file` must outlive the result.
TensorSet OpenTensorSet(const InputFile& file);

// The tensors, each packed and defined.
TensorsByName PackedForWriting(const TensorsByName& tensors);

}  // namespace opgrad
