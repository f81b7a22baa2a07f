#pragma once

#include "opgrad/framework/graph/program.h"

namespace opgrad::fuzz {

// Plans and runs the program. Its seed chooses the feeds and the back end, and whether it is first
// differentiated and written back.
void Exercise(const Program& program);

}  // namespace opgrad::fuzz
