#pragma once

#include "opgrad/framework/graph/program.h"

namespace opgrad::cli {

// The last forward variables that follow from `fed` with no other input: a model's outputs, also
// in a program that goes on to a loss and an optimizer.
Vars Predictions(const Program& program, const Vars& fed);

}  // namespace opgrad::cli
