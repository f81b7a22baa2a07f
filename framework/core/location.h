#pragma once

#include <source_location>
#include <string>
#include <string_view>

namespace opgrad {

// A line of the user's source or program file, for error messages.
struct Location {
  Location() = default;
  Location(const std::source_location& at) : file(at.file_name()), line(at.line()) {}

  // Keeps one copy of `file` for the life of the process.
  Location(std::string_view file, int line);

  explicit operator bool() const { return file != nullptr; }

  const char* file = nullptr;
  int line = 0;
};

// A parameter `Location at = Here::current()` holds the caller's line.
using Here = std::source_location;

std::string ToString(const Location& at);  // "model.cc:41"

}  // namespace opgrad
