#include "opgrad/framework/core/printable.h"

#include "opgrad/framework/core/text.h"

namespace opgrad {

std::string Printable(std::string_view text) {
  const std::string quoted = Quoted(text);
  std::string line;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '\\' || quoted[i + 1] == '"')) ++i;
    line += quoted[i];
  }
  return line;
}

std::string XmlText(std::string_view text) {
  std::string xml;
  while (true) {
    const size_t at = text.find_first_of("<>&\"'\n\r\t");
    xml += Printable(text.substr(0, at));
    if (at == std::string_view::npos) return xml;
    xml += StrCat("&#", int{text[at]}, ";");
    text.remove_prefix(at + 1);
  }
}

}  // namespace opgrad
