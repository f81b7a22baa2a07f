#pragma once

#include <string>
#include <string_view>

namespace opgrad {

// `text` as one line of valid UTF-8: control characters and stray bytes are written as escapes, and
// all else stays as it is.
std::string Printable(std::string_view text);

// Printable for XML, in an attribute or between tags. Tabs and line breaks are kept.
std::string XmlText(std::string_view text);

}  // namespace opgrad
