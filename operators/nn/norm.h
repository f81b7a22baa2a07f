#pragma once

#include "opgrad/framework/graph/apply.h"

// Norms whose statistics come from one sample alone. docs/operators.md describes each operator.
namespace opgrad {

inline constexpr double kNormEpsilon = 1e-5;

struct LayerNormOptions {
  int64_t axis = -1;  // This axis and all after it are normalised together.
  double epsilon = kNormEpsilon;
};

namespace functional {

// In each, an empty `scale` or `bias` is left out.

inline Var LayerNorm(const Operand& x, const Operand& scale = {}, const Operand& bias = {},
                     const LayerNormOptions& options = {}) {
  return Apply("layer_norm", {x, scale, bias},
               {{"axis", options.axis}, {"epsilon", options.epsilon}});
}

inline Var RmsNorm(const Operand& x, const Operand& scale = {}, const Operand& bias = {},
                   const LayerNormOptions& options = {}) {
  return Apply("rms_norm", {x, scale, bias},
               {{"axis", options.axis}, {"epsilon", options.epsilon}});
}

inline Var GroupNorm(const Operand& x, int64_t num_groups, const Operand& scale = {},
                     const Operand& bias = {}, double epsilon = kNormEpsilon) {
  return Apply("group_norm", {x, scale, bias}, {{"num_groups", num_groups}, {"epsilon", epsilon}});
}

inline Var InstanceNorm(const Operand& x, const Operand& scale = {}, const Operand& bias = {},
                        double epsilon = kNormEpsilon) {
  return Apply("instance_norm", {x, scale, bias}, {{"epsilon", epsilon}});
}

}  // namespace functional
}  // namespace opgrad
