#pragma once

#include <string_view>

#include "opgrad/operators/nn/data_norm.h"

namespace opgrad {

// Normalises the columns of x [N, C] by the float64 state `<name>.batch_size`, `.batch_sum` and
// `.batch_square_sum`, which start as 1e4, 0 and 1e4 and learn in the update "statistics". With
// enable_scale_and_shift it makes the parameters `<name>.scale_w` and `<name>.b`, as 1 and 0.
Var DataNorm(const Operand& x, std::string_view name = "", const DataNormOptions& options = {});

}  // namespace opgrad
