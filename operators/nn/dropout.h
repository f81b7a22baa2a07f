#pragma once

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

// Zeroes each element with probability p. Program::ForInference turns it off.
inline Var Dropout(const Operand& x, double p = 0.5, bool training = true) {
  return Apply("dropout", {x}, {{"p", p}, {"training", training}});
}

}  // namespace opgrad
