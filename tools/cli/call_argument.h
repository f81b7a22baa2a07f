#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/registry/attribute.h"

namespace opgrad::cli {

// A flag's value such as `cross_entropy(logits, label, label_smoothing=0.1)`, or a bare name.
struct CallArgument {
  std::string name;
  std::vector<std::string> inputs;
  Attrs attrs;  // Each is a bool, an integer or a float if it reads as one, and otherwise text.
};

CallArgument ParseCall(std::string_view text);

// The entries between the commas that stand outside all brackets.
std::vector<std::string> SplitOutsideBrackets(std::string_view list);

// From text such as "-1x784", which is empty for a scalar. Nothing if it is not a shape.
std::optional<Shape> ParseShape(std::string_view text);

}  // namespace opgrad::cli
