// A fuzz target is a file NAME_fuzz.cc that defines Use and Seeds. docs/files.md says how to run
// it.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opgrad::fuzz {

// Does with `bytes` what a user would do with such a file. An Error is a right answer. A crash, any
// other exception, a sanitizer's report, a hang and a flood of memory are findings.
void Use(std::string_view bytes);

// Valid inputs to start from: Use throws on none of them.
std::vector<std::string> Seeds();

// ---- For targets to call

// The path, ending in `suffix`, of a file in memory that holds `bytes` until the next call.
std::string AsFile(std::string_view bytes, const std::string& suffix = "");

// A path in a folder of this process, to save to.
std::string ScratchPath(const std::string& name);

// Reports a finding that no sanitizer would see.
[[noreturn]] void Finding(std::string_view what);

}  // namespace opgrad::fuzz
