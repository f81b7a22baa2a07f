#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/limits.h"

namespace opgrad {

// The whole of a file or pipe, which must have at most `most` bytes. Failures are Errors that name
// the path and the cause.
std::string ReadFile(const std::string& path, int64_t most = MemoryLimit());

// Replaces the file atomically and durably: a reader, a crash or a full disk finds the old contents
// or the new. It keeps its permissions, and a symbolic link is followed. What cannot be replaced,
// such as a pipe or /dev/stdout, is written to directly.
void WriteFile(const std::string& path, std::string_view contents);

// WriteFile, for contents that lie in several places.
void WriteFileInPieces(const std::string& path, const std::vector<std::string_view>& pieces);

// The name that WriteFile renames onto, with links followed. None if `path` is not a regular file
// or is one of the process's open descriptors, whose other users would be left writing to the old
// file.
std::optional<std::string> ReplaceableName(const std::string& path);

}  // namespace opgrad
