#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opgrad {

bool IsGzip(std::string_view bytes);

// The uncompressed contents, cut short at `most` bytes. Memory grows with what is really there, so
// `most` may come from an untrusted header. Damage, truncation and trailing junk are Errors.
std::string Gunzip(std::string_view bytes, int64_t most);

}  // namespace opgrad
