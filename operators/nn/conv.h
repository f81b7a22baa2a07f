#pragma once

#include <vector>

#include "opgrad/framework/graph/apply.h"

// Convolutions. docs/operators.md describes each operator.
namespace opgrad {

// A list has one value, or one for each spatial axis.
struct ConvOptions {
  std::vector<int64_t> stride = {1};
  std::vector<int64_t> padding = {0};
  std::vector<int64_t> dilation = {1};
  int64_t groups = 1;
  std::vector<int64_t> output_padding;  // Only for a transposed convolution.
  bool channels_last = false;

  Attrs ToAttrs() const {
    Attrs attrs = {{"stride", stride},
                   {"padding", padding},
                   {"dilation", dilation},
                   {"groups", groups},
                   {"channels_last", channels_last}};
    return output_padding.empty() ? attrs : attrs.Set("output_padding", output_padding);
  }
};

namespace functional {

inline Var Conv1d(const Operand& x, const Operand& weight, const Operand& bias = {},
                  const ConvOptions& options = {}) {
  return Apply("conv1d", {x, weight, bias}, options.ToAttrs());
}
inline Var Conv2d(const Operand& x, const Operand& weight, const Operand& bias = {},
                  const ConvOptions& options = {}) {
  return Apply("conv2d", {x, weight, bias}, options.ToAttrs());
}
inline Var ConvTranspose1d(const Operand& x, const Operand& weight, const Operand& bias = {},
                           const ConvOptions& options = {}) {
  return Apply("conv_transpose1d", {x, weight, bias}, options.ToAttrs());
}
inline Var ConvTranspose2d(const Operand& x, const Operand& weight, const Operand& bias = {},
                           const ConvOptions& options = {}) {
  return Apply("conv_transpose2d", {x, weight, bias}, options.ToAttrs());
}

// The three primitives behind those. `size` is that of the result's spatial axes.
inline Var Convolution(const Operand& x, const Operand& weight, const ConvOptions& options = {}) {
  return Apply("convolution", {x, weight}, options.ToAttrs());
}
inline Var ConvolutionInputGradient(const Operand& y, const Operand& weight, const Sizes& size,
                                    const ConvOptions& options = {}) {
  return Apply("convolution_input_gradient", {y, weight, size}, options.ToAttrs());
}
inline Var ConvolutionWeightGradient(const Operand& x, const Operand& y, const Sizes& size,
                                     const ConvOptions& options = {}) {
  return Apply("convolution_weight_gradient", {x, y, size}, options.ToAttrs());
}

}  // namespace functional
}  // namespace opgrad
