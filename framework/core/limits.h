#pragma once

#include <cstdint>
#include <string_view>

// What opgrad refuses, so that a bad file gets an Error rather than the machine. docs/files.md
// lists every limit.
namespace opgrad {

// Of a program with its own composites written out, and of a plan.
inline constexpr int64_t kMaxOps = 2'000'000;
inline constexpr int64_t kMaxVars = 2 * kMaxOps;

// Of bodies within bodies.
inline constexpr int kMaxNesting = 64;

// Of the variables or numbers that a composite in a file passes to one slot or attribute.
inline constexpr int64_t kMaxListInBody = 65536;

// The most bytes that all tensors and arenas of the process may hold together: the machine's memory
// and swap, or less under a control group's limit. The environment variable OPGRAD_MAX_MEMORY, such
// as "512M" or "8G", replaces that, and is read once.
//
// Linux grants more than it has and kills the process when the pages are touched, so a failed
// allocation alone is no guard.
int64_t MemoryLimit();

// Replaces the limit; 0 restores it. The first 4 MB are always allowed.
void SetMemoryLimit(int64_t bytes);

// An Error, which says that `what` needs them, unless `bytes` more would keep within the limit.
void RequireMemory(int64_t bytes, std::string_view what);

// For Allocate: notes that `bytes` more, or fewer, are held.
void CountMemory(int64_t bytes);

}  // namespace opgrad
