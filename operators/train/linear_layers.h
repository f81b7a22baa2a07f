#pragma once

#include <string_view>

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

struct LinearOptions {
  bool bias = true;
};

// x w + b along x's last axis, whose size `in` must be known: [..., in] gives [..., size]. Makes
// the parameters `<name>.w` [in, size] and `<name>.b` [size], uniform within 1 / sqrt(in).
Var Linear(const Operand& x, int64_t size, std::string_view name = "",
           const LinearOptions& options = {});

}  // namespace opgrad
