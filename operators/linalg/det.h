#pragma once

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

// docs/operators.md describes the operator.
inline Var Det(const Operand& x) { return Apply("det", {x}); }

}  // namespace opgrad
