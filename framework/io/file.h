#pragma once

#include <string>
#include <string_view>

namespace opgrad {

// The whole of a file or pipe. Failures are Errors that name the path and the cause.
std::string ReadFile(const std::string& path);

// Replaces the file atomically: a reader, a crash or a full disk finds the old contents or the new.
// It keeps its permissions, and a symbolic link is followed. What cannot be replaced, such as a
// pipe or /dev/stdout, is written to directly.
void WriteFile(const std::string& path, std::string_view contents);

}  // namespace opgrad
