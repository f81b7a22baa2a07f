#pragma once

#include "opgrad/framework/planner/plan.h"

namespace opgrad {

// To AddressSanitizer an arena is one block, so it would miss a kernel that strays from its
// buffers. In a build with it, this has each step forbid the bytes around its own. Otherwise it
// does nothing.
void AddRedzones(Plan& plan);

}  // namespace opgrad
