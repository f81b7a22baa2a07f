#pragma once

#include <string_view>

#include "opgrad/proto/framework.pb.h"

namespace opgrad {

// Reads protobuf's binary format. What is damaged, is of another schema or is past a limit is
// refused before anything is built, though `desc` still gets the version.
void ParseBinary(std::string_view bytes, ProgramDesc& desc);

}  // namespace opgrad
