#pragma once

#include <string>

namespace opgrad {

// Loads a plug-in for good, and returns its handle. One that was built for another version of
// opgrad is an Error before any of its code runs, as is a file that is no whole library.
void* OpenLibrary(const std::string& path);

}  // namespace opgrad
