#pragma once

#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/runtime/scope.h"

namespace opgrad::cli {

struct Restored {
  Program program;
  Scope scope;
};

// The program in the mode that --inference asks for, with the state of --checkpoint.
Restored Restore(const Program& program);

}  // namespace opgrad::cli
