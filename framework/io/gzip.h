#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace opgrad {

// Deflate, the method of gzip and zip, cannot pack more bytes than this into one.
inline constexpr int64_t kMostDeflated = 1032;

bool IsGzip(std::string_view bytes);

// The uncompressed contents, cut short at `most` bytes. Memory grows with what is really there, so
// `most` may come from an untrusted header. Damage, truncation and trailing junk are Errors.
std::string Gunzip(std::string_view bytes, int64_t most);

}  // namespace opgrad
