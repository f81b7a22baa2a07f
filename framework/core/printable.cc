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

}  // namespace opgrad
