#pragma once

#include <vector>

#include "opgrad/framework/graph/descs.h"

namespace opgrad::fuzz {

// A program for each example and sample of each operator, whose last op is that operator's. Floats
// are inputs; indices and the like stand in the program, where mutations reach them.
const std::vector<ProgramDesc>& SamplePrograms();

// Those, their gradient programs, and a few that train or define operators.
std::vector<ProgramDesc> SeedPrograms();

// The variables that ops write and none reads, without those that are kept for grad ops.
Vars Ends(const Program& program);

// Appends the gradients of the float ends by the float inputs and parameters, if there are both.
void AddGradients(const Program& program);

}  // namespace opgrad::fuzz
