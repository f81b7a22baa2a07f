#pragma once

#include <string>

#include "opgrad/framework/runtime/executor.h"

namespace opgrad::cli {

// Reads NAME=VALUE, where VALUE is a tensor file or JSON such as [[1, 2], [3, 4]]. The numbers are
// converted to the variable's dtype; one that an integer dtype cannot hold is an Error.
Feed ParseFeed(const Program& program, const std::string& argument);

}  // namespace opgrad::cli
