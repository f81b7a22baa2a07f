#pragma once

#include <vector>

#include "opgrad/framework/graph/program.h"

namespace opgrad {

// A backward pass whose results go to a program's updates.
struct TrainingPass {
  VarId loss;
  VarId seed;                 // The constant 1 that it starts from.
  std::vector<VarId> dense;   // The parameters' gradients that the updates read whole.
  std::vector<VarId> sparse;  // The indices and rows that they read in place of others.
};

// Finds them by the names and marks that Grad gives, which files keep. A pass that is
// part of another's loss, as in a gradient penalty, is left out.
std::vector<TrainingPass> FindTrainingPasses(const Program& program);

}  // namespace opgrad
