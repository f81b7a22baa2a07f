#include "opgrad/tools/cli/feed_argument.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>

#include "opgrad/framework/io/program_file.h"
#include "opgrad/framework/io/tensor_file.h"

namespace opgrad::cli {
namespace {

using nlohmann::json;

void Collect(const json& value, const Shape& shape, int depth, std::vector<const json*>& numbers) {
  const bool fits = depth < shape.rank() ? value.is_array() && value.size() == shape[depth]
                                         : value.is_number() || value.is_boolean();
  OPGRAD_REQUIRE(fits,
                 "it must hold numbers in lists of equal length; the first ones give the shape ",
                 shape, ".");
  if (!value.is_array()) return numbers.push_back(&value);
  for (const json& item : value) Collect(item, shape, depth + 1, numbers);
}

Tensor FromJson(const json& value) {
  Shape shape;
  for (const json* at = &value; at->is_array(); at = &at->front()) {
    shape.push_back(static_cast<int64_t>(at->size()));
    if (at->empty()) break;
  }
  std::vector<const json*> numbers;
  Collect(value, shape, 0, numbers);
  const auto read = [&]<typename T>(T) {
    std::vector<T> values;
    for (const json* number : numbers) {
      values.push_back(number->is_boolean() ? T(number->get<bool>()) : number->get<T>());
    }
    return Tensor::FromVector(values, shape);
  };
  // Doubles would round large integers.
  const bool integers = std::ranges::all_of(numbers, [](const json* number) {
    return number->is_number_unsigned() ? number->get<uint64_t>() <= INT64_MAX
                                        : number->is_number_integer();
  });
  return integers ? read(int64_t{}) : read(double{});
}

// A file, or FILE:NAME for one array of a file that holds several.
Tensor LoadArray(const std::string& text) {
  const size_t colon = text.rfind(':');
  std::error_code ignored;
  if (colon == std::string::npos || std::filesystem::exists(text, ignored) ||
      !std::filesystem::exists(text.substr(0, colon), ignored)) {
    return LoadTensor(text);
  }
  const std::string path = text.substr(0, colon), wanted = text.substr(colon + 1);
  std::vector<std::string> names;
  for (const auto& [name, value] : LoadTensors(path)) {
    if (name == wanted) return value;
    names.push_back(name);
  }
  Fail(Quoted(path), " has no array ", Quoted(wanted), ".", Suggest(wanted, names));
}

NamedArray ReadArray(const std::string& name, const std::string& text) try {
  const bool is_json = json::accept(text);
  OPGRAD_REQUIRE(is_json || !text.starts_with('['), Quoted(text), " is not JSON. Separate numbers ",
                 "with commas, and quote a list that has spaces, as in x='[1, 2]'.");
  return {name, is_json ? FromJson(json::parse(text)) : LoadArray(text)};
} catch (...) {
  RethrowAt(StrCat("feed ", Quoted(name)));
}

}  // namespace

std::vector<NamedArray> ReadArrays(std::span<const std::string> entries) {
  std::vector<NamedArray> arrays;
  for (const std::string& entry : entries) {
    std::error_code ignored;
    const size_t equals = entry.find('=');
    if (equals != std::string::npos && !std::filesystem::exists(entry, ignored)) {
      arrays.push_back(ReadArray(entry.substr(0, equals), entry.substr(equals + 1)));
      continue;
    }
    try {
      for (const auto& [name, value] : LoadTensors(entry)) arrays.push_back({name, value, true});
    } catch (...) {
      RethrowAt(StrCat(Quoted(entry), " is neither NAME=FILE, nor NAME='[1, 2]', nor a file of ",
                       "named arrays"));
    }
  }
  return arrays;
}

std::vector<Feed> ToFeeds(const Program& program, const std::vector<NamedArray>& arrays) {
  std::vector<Feed> feeds;
  for (const auto& [name, value, spare] : arrays) {
    if (spare && std::ranges::count(program.inputs(), name, &Var::name) == 0) continue;
    const Var var = program.var(name);
    try {
      feeds.push_back({var, value.Exactly(var.dtype())});
    } catch (...) {
      RethrowAt(StrCat("feed ", Quoted(name)));
    }
  }
  if (feeds.empty() && !arrays.empty() && !program.inputs().empty()) {
    std::vector<std::string> given, wanted;
    for (const NamedArray& array : arrays) given.push_back(array.name);
    for (const Var& input : program.inputs()) wanted.push_back(input.name());
    Fail("none of the arrays [", Join(given), "] has the name of an input: [", Join(wanted),
         "]. Pair them as in ", wanted[0], "=FILE:", given[0], ".");
  }
  return feeds;
}

FedProgram LoadProgramAndFeeds(const Invocation& invocation) {
  OPGRAD_REQUIRE(!invocation.arguments.empty(), "PROGRAM is missing. See --help.");
  const Program program = LoadProgram(invocation.arguments[0]);
  return {program, ToFeeds(program, ReadArrays(std::span(invocation.arguments).subspan(1)))};
}

}  // namespace opgrad::cli
