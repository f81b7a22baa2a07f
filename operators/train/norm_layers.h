#pragma once

#include <string_view>

#include "opgrad/operators/nn/norm.h"

// Each of these makes the parameters `<name>.scale` (ones) and `<name>.b` (zeros); RmsNorm makes
// only the first. For a norm with other parameters, or none, call the function in `functional`.
namespace opgrad {

Var LayerNorm(const Operand& x, std::string_view name = "", const LayerNormOptions& options = {});
Var RmsNorm(const Operand& x, std::string_view name = "", const LayerNormOptions& options = {});

// x is [batch, channels, ...].
Var GroupNorm(const Operand& x, int64_t num_groups, std::string_view name = "",
              double epsilon = kNormEpsilon);
Var InstanceNorm(const Operand& x, std::string_view name = "", double epsilon = kNormEpsilon);

}  // namespace opgrad
