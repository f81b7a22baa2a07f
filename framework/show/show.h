#pragma once

#include <string>

#include "opgrad/framework/graph/program.h"

// A program as people read it. Neither form can be read back; ToString(program) can.
namespace opgrad {

// The inputs, parameters and state, a line for each op with its shapes and where it was made, the
// updates, and the totals.
std::string Listing(const Program& program);

// A picture in Graphviz's language. Each forward op has its backward ops beside it, and beside
// those the updates that they feed.
std::string ToDot(const Program& program);

}  // namespace opgrad
