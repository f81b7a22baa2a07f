#pragma once

#include <cstdint>
#include <string_view>

namespace opgrad {

// The most bytes that one tensor, one file's contents or one plan may take: the machine's memory
// and swap, or less under a control group's limit. The environment variable OPGRAD_MAX_MEMORY, such
// as "512M" or "8G", replaces it. It is read once.
//
// Linux grants more than it has and kills the process when the pages are touched, so a failed
// allocation alone is no guard.
int64_t MemoryLimit();

// An Error, which says that `what` needs them, if `bytes` are more than MemoryLimit().
void RequireMemory(int64_t bytes, std::string_view what);

}  // namespace opgrad
