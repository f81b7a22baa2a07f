#include "opgrad/tools/cli/call_argument.h"

#include <charconv>

#include "opgrad/framework/core/error.h"

namespace opgrad::cli {
namespace {

std::string_view Trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

template <typename T>
bool ReadsAs(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

Attribute ParseValue(std::string_view text) {
  if (int64_t integer = 0; ReadsAs(text, integer)) return integer;
  if (double number = 0; ReadsAs(text, number)) return number;
  if (text == "true" || text == "false") return text == "true";
  return text;
}

}  // namespace

std::vector<std::string> SplitOutsideBrackets(std::string_view list) {
  std::vector<std::string> entries;
  int depth = 0;
  for (size_t begin = 0, at = 0; at <= list.size(); ++at) {
    if (at == list.size() || (list[at] == ',' && depth <= 0)) {
      const std::string_view entry = Trimmed(list.substr(begin, at - begin));
      if (!entry.empty()) entries.emplace_back(entry);
      begin = at + 1;
    } else if (list[at] == '(' || list[at] == '[') {
      ++depth;
    } else if (list[at] == ')' || list[at] == ']') {
      --depth;
    }
  }
  return entries;
}

CallArgument ParseCall(std::string_view text) {
  text = Trimmed(text);
  const size_t open = text.find('(');
  CallArgument call{std::string(Trimmed(text.substr(0, open)))};
  if (open == std::string_view::npos) return call;
  OPGRAD_REQUIRE(text.ends_with(')'), Quoted(text), " lacks its closing bracket.");
  for (const std::string& entry :
       SplitOutsideBrackets(text.substr(open + 1, text.size() - open - 2))) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos) {
      call.inputs.push_back(entry);
    } else {
      const std::string_view whole = entry;
      call.attrs.Set(Trimmed(whole.substr(0, equals)),
                     ParseValue(Trimmed(whole.substr(equals + 1))));
    }
  }
  return call;
}

std::optional<Shape> ParseShape(std::string_view text) {
  Shape shape;
  for (size_t begin = 0, end = 0; end < text.size(); begin = end + 1) {
    end = std::min(text.find('x', begin), text.size());
    int64_t size = 0;
    if (!ReadsAs(text.substr(begin, end - begin), size) || size < kUnknown) return std::nullopt;
    shape.push_back(size);
  }
  return shape;
}

}  // namespace opgrad::cli
