#pragma once

#include <string>

#include "opgrad/framework/graph/apply.h"

// docs/operators.md describes the operator.
namespace opgrad {

struct GridSampleOptions {
  std::string mode = "bilinear";       // Or "nearest" or "bicubic".
  std::string padding_mode = "zeros";  // Or "border" or "reflection".
  bool align_corners = false;
};

inline Var GridSample(const Operand& x, const Operand& grid,
                      const GridSampleOptions& options = {}) {
  return Apply("grid_sample", {x, grid},
               {{"mode", options.mode},
                {"padding_mode", options.padding_mode},
                {"align_corners", options.align_corners}});
}

}  // namespace opgrad
