#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/registry/op_info.h"

namespace opgrad {

// The subscripts of an einsum op, checked against its inputs and spelt out: every axis has a
// letter, also those that an ellipsis stood for, and the output is explicit.
struct Subscripts {
  explicit Subscripts(const OpInfo& op);

  Shape ShapeOf(std::string_view labels) const;

  std::vector<std::string> inputs;
  std::string output;
  std::map<char, int64_t> sizes;  // After broadcasting. A size may be kUnknown.
};

inline bool HasLabel(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

// Those of `labels` that `others` has, or that it lacks: in their order, and each once.
std::string LabelsIn(std::string_view labels, std::string_view others);
std::string LabelsNotIn(std::string_view labels, std::string_view others);

}  // namespace opgrad
