#pragma once

#include <string_view>

#include "opgrad/operators/nn/recurrent.h"

// One recurrent layer of `size` units over x, [steps, batch, inputs]. Each makes the parameters
// `<name>.input.w`, `<name>.hidden.w`, `<name>.input.b` and `<name>.hidden.b`, which are the four
// of RecurrentWeights, uniform within 1 / sqrt(size).
namespace opgrad {

RecurrentResult Lstm(const Operand& x, int64_t size, std::string_view name = "",
                     const RecurrentOptions& options = {});
RecurrentResult Gru(const Operand& x, int64_t size, std::string_view name = "",
                    const RecurrentOptions& options = {});

}  // namespace opgrad
