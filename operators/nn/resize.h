#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/graph/apply.h"

// docs/operators.md describes the operator.
namespace opgrad {

// Give `size` or `scale_factor`, with one value or one for each spatial axis.
struct ResizeOptions {
  Sizes size;
  std::vector<double> scale_factor;
  std::string mode = "nearest";  // Or "bilinear".
  bool align_corners = false;
  bool channels_last = false;
};

inline Var Resize(const Operand& x, const ResizeOptions& options) {
  Attrs attrs = {{"mode", options.mode},
                 {"align_corners", options.align_corners},
                 {"channels_last", options.channels_last}};
  if (!options.scale_factor.empty()) attrs.Set("scale_factor", options.scale_factor);
  return Apply("resize", {x, options.size.empty() ? Operands() : Operands(options.size)}, attrs);
}

}  // namespace opgrad
