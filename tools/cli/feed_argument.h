#pragma once

#include <vector>

#include "opgrad/tools/cli/command.h"

namespace opgrad::cli {

struct FedProgram {
  Program program;
  std::vector<Feed> feeds;
};

// Reads the arguments PROGRAM NAME=VALUE..., where a VALUE is a tensor file or JSON such as
// [[1, 2], [3, 4]]. The numbers are converted to the variable's dtype; one that an integer dtype
// cannot hold is an Error.
FedProgram LoadProgramAndFeeds(const Invocation& invocation);

}  // namespace opgrad::cli
