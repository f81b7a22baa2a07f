#pragma once

#include <string>
#include <string_view>

#include "opgrad/framework/graph/program.h"

namespace opgrad {

// A ProgramDesc in protobuf's text format. Errors give `file`, the line and, for syntax, the
// column.
Program ParseProgram(std::string_view text, std::string_view file = "program");
std::string ToString(const Program& program);

// A path that ends in ".pb" holds the binary format, and any other the text format. A binary
// program that opgrad wrote loads under any name.
Program LoadProgram(const std::string& path);
void SaveProgram(const std::string& path, const Program& program);

}  // namespace opgrad
