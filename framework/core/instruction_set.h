#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opgrad {

// The instruction sets that are compiled in and that this machine has, best first. The names are
// "avx512", "avx2", "neon" and "baseline".
std::vector<std::string> AvailableInstructionSets();

// The one in use: the best available that does not exceed the environment variable OPGRAD_MAX_ISA,
// which is read once. Throws if that is set to an unknown name.
std::string InstructionSet();

// Its bit among Highway's targets, and the size of its vectors.
int64_t HighwayTarget();
int VectorBytes();

// Holds oneDNN to OPGRAD_MAX_ISA too. Call it before each use of oneDNN, which accepts a limit only
// until it first generates code. Cheap after the first call.
void LimitOneDnnInstructionSet();

}  // namespace opgrad
