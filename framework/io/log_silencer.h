#pragma once

#include <google/protobuf/stubs/common.h>

namespace opgrad {

// While one lives, protobuf does not log what it finds wrong with a message. Since 22 it logs
// through Abseil, whose settings are the host's.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
struct [[maybe_unused]] LogSilencer {};
#else
using google::protobuf::LogSilencer;
#endif

}  // namespace opgrad
