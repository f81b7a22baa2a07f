#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <string_view>

// What both formats of a description must keep to.
namespace opgrad {

inline constexpr int64_t kMaxDescBytes = INT32_MAX;  // Protobuf's own limit.

// An Error if a description has more.
void RequireDescBytes(size_t bytes);

// Two bytes in a file make a message, which takes about this many in memory.
inline constexpr int64_t kBytesOfAMessage = 256;

// Protobuf's strings are UTF-8. It would write any other, log a complaint and not read it back.
void RequireUtf8(std::string_view text);
void RequireUtf8(const google::protobuf::Message& message);

}  // namespace opgrad
