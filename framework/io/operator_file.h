#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/registry/op_def.h"

namespace opgrad {

// Registers the operators of a file, and returns them. A path that ends in ".pbtxt" or ".pb" holds
// a ProgramDesc, of which only `operators` is read; any other is a plug-in, as for LoadPlugin.
std::vector<const OpDef*> LoadOperators(const std::string& path);

}  // namespace opgrad
