#pragma once

#include <string_view>

#include "opgrad/operators/nn/batch_norm.h"

namespace opgrad {

// Makes the parameters `<name>.scale` (ones) and `<name>.b` (zeros), and the running statistics
// `<name>.mean` (zeros) and `<name>.variance` (ones). In training, the update "statistics" moves
// those; ForInference() normalises by them.
Var BatchNorm(const Operand& x, std::string_view name = "", const BatchNormOptions& options = {});

}  // namespace opgrad
