#pragma once

#include "opgrad/framework/graph/apply.h"

// Running totals beside CumSum. docs/operators.md describes each operator.
namespace opgrad {

inline Var CumProd(const Operand& x, int64_t axis, bool reverse = false) {
  return Apply("cumprod", {x}, {{"axis", axis}, {"reverse", reverse}});
}
inline Var LogCumSumExp(const Operand& x, int64_t axis, bool reverse = false) {
  return Apply("logcumsumexp", {x}, {{"axis", axis}, {"reverse", reverse}});
}

}  // namespace opgrad
