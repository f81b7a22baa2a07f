#pragma once

#include <cstdint>
#include <string>

#include "opgrad/tools/onnx/model.h"

namespace opgrad::onnx {

// Leaves room for the nodes below protobuf's limit of 2 GB.
inline constexpr int64_t kMostInlineBytes = 2'000'000'000;

// These take what the exporter makes: no functions or subgraphs, and only opgrad's own dtypes.
std::string SerializeModel(const Model& model);

// Initializers of more than `most_inline` bytes in all go into the file `<path>.data`.
void WriteModel(const Model& model, const std::string& path,
                int64_t most_inline = kMostInlineBytes);

}  // namespace opgrad::onnx
