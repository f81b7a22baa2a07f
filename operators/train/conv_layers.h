#pragma once

#include <string_view>
#include <vector>

#include "opgrad/operators/nn/conv.h"

namespace opgrad {

// A list has one value, or one for each spatial axis.
struct ConvLayerOptions {
  std::vector<int64_t> kernel_size;
  std::vector<int64_t> stride = {1};
  std::vector<int64_t> padding = {0};
  std::vector<int64_t> dilation = {1};
  int64_t groups = 1;
  std::vector<int64_t> output_padding;  // Only for a transposed convolution.
  bool bias = true;
  bool channels_last = false;
};

// Each gives images with `channels` channels; x's own number must be known. They make the
// parameters `<name>.w`, laid out as the operator says, and `<name>.b` [channels]. Both are uniform
// within 1 / sqrt(the size of w[0]).
Var Conv1d(const Operand& x, int64_t channels, std::string_view name,
           const ConvLayerOptions& options);
Var Conv2d(const Operand& x, int64_t channels, std::string_view name,
           const ConvLayerOptions& options);
Var ConvTranspose1d(const Operand& x, int64_t channels, std::string_view name,
                    const ConvLayerOptions& options);
Var ConvTranspose2d(const Operand& x, int64_t channels, std::string_view name,
                    const ConvLayerOptions& options);

}  // namespace opgrad
