#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

#include "opgrad/framework/graph/descs.h"

namespace opgrad {

// Reads protobuf's text format as editors save it, with or without a byte-order mark. A mistake is
// an Error that starts with `file`, its line and its column. Returns where the message's entries
// stand.
DescLocator ParseText(std::string_view text, std::string_view file,
                      google::protobuf::Message& message);

// The text format as one would write it by hand: a line for each slot, attribute or variable.
std::string PrintText(const google::protobuf::Message& message);

}  // namespace opgrad
