#pragma once

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

// Remainder, but with the sign of x. docs/operators.md describes the operator.
inline Var Fmod(const Operand& x, const Operand& y) { return Apply("fmod", {x, y}); }

}  // namespace opgrad
