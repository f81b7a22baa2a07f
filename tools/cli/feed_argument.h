#pragma once

#include <span>
#include <string>
#include <vector>

#include "opgrad/tools/cli/command.h"

namespace opgrad::cli {

struct NamedArray {
  std::string name;
  Tensor value;
  bool spare = false;  // It came in a file with others, so it need not name an input.
};

// An entry is NAME=VALUE, or an .npz or safetensors file of named arrays. A VALUE is a tensor file,
// FILE:NAME for one array of several, or JSON such as [[1, 2], [3, 4]].
std::vector<NamedArray> ReadArrays(std::span<const std::string> entries);

// Converts the numbers to each variable's dtype. One that an integer dtype cannot hold is an Error.
std::vector<Feed> ToFeeds(const Program& program, const std::vector<NamedArray>& arrays);

struct FedProgram {
  Program program;
  std::vector<Feed> feeds;
};

// Reads the arguments PROGRAM ENTRY...
FedProgram LoadProgramAndFeeds(const Invocation& invocation);

}  // namespace opgrad::cli
