#pragma once

#include <vector>

#include "opgrad/framework/graph/apply.h"

// Pooling. docs/operators.md describes each operator.
namespace opgrad {

// A list has one value, or one for each spatial axis.
struct PoolOptions {
  std::vector<int64_t> kernel_size;
  std::vector<int64_t> stride;  // By default, kernel_size.
  std::vector<int64_t> padding = {0};
  std::vector<int64_t> dilation;  // Only for max pooling.
  bool ceil_mode = false;
  bool count_include_pad = true;  // Only for average pooling.
  bool channels_last = false;

  Attrs ToAttrs() const {
    Attrs attrs = {{"kernel_size", kernel_size},
                   {"padding", padding},
                   {"ceil_mode", ceil_mode},
                   {"channels_last", channels_last}};
    if (!stride.empty()) attrs.Set("stride", stride);
    if (!dilation.empty()) attrs.Set("dilation", dilation);
    if (!count_include_pad) attrs.Set("count_include_pad", false);
    return attrs;
  }
};

inline Var MaxPool1d(const Operand& x, const PoolOptions& options) {
  return Apply("max_pool1d", {x}, options.ToAttrs());
}
inline Var MaxPool2d(const Operand& x, const PoolOptions& options) {
  return Apply("max_pool2d", {x}, options.ToAttrs());
}
inline Var MaxPoolIndices(const Operand& x, const PoolOptions& options) {
  return Apply("max_pool_indices", {x}, options.ToAttrs());
}
inline Var AvgPool1d(const Operand& x, const PoolOptions& options) {
  return Apply("avg_pool1d", {x}, options.ToAttrs());
}
inline Var AvgPool2d(const Operand& x, const PoolOptions& options) {
  return Apply("avg_pool2d", {x}, options.ToAttrs());
}

inline Var GlobalMaxPool(const Operand& x, bool channels_last = false) {
  return Apply("global_max_pool", {x}, {{"channels_last", channels_last}});
}
inline Var GlobalAvgPool(const Operand& x, bool channels_last = false) {
  return Apply("global_avg_pool", {x}, {{"channels_last", channels_last}});
}

}  // namespace opgrad
