#include "opgrad/framework/core/location.h"

#include <mutex>
#include <set>

#include "opgrad/framework/core/text.h"

namespace opgrad {

Location::Location(std::string_view file, int line) : line(line) {
  static std::mutex mutex;
  static auto& files = *new std::set<std::string>;
  const std::lock_guard lock(mutex);
  this->file = files.emplace(file).first->c_str();
}

std::string ToString(const Location& at) {
  if (!at) return "an unknown place";
  const std::string_view path = at.file;
  return StrCat(path.substr(path.rfind('/') + 1), ":", at.line);
}

}  // namespace opgrad
