#pragma once

#include <string_view>

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

struct PReluOptions {
  bool per_channel = false;  // A slope for each entry of x's second axis, whose size must be known.
  double init = 0.25;
};

// functional::PRelu with learned slopes. Makes the parameter `<name>.w`, [1] or [channels].
Var PRelu(const Operand& x, std::string_view name = "", const PReluOptions& options = {});

}  // namespace opgrad
