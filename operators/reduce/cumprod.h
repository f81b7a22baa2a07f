#pragma once

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

// docs/operators.md describes the operator.
inline Var CumProd(const Operand& x, int64_t axis, bool reverse = false) {
  return Apply("cumprod", {x}, {{"axis", axis}, {"reverse", reverse}});
}

}  // namespace opgrad
