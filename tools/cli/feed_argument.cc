#include "opgrad/tools/cli/feed_argument.h"

#include <nlohmann/json.hpp>

#include <algorithm>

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

Feed ParseFeed(const Program& program, const std::string& argument) {
  const size_t equals = argument.find('=');
  OPGRAD_REQUIRE(equals != std::string::npos, Quoted(argument), " is not a feed. Write NAME=FILE, ",
                 "or NAME='[1, 2]'.");
  const Var var = program.var(argument.substr(0, equals));
  const std::string text = argument.substr(equals + 1);
  try {
    const bool is_json = text.starts_with('[') || json::accept(text);
    return {var, (is_json ? FromJson(json::parse(text)) : LoadTensor(text)).Exactly(var.dtype())};
  } catch (...) {
    RethrowAt(StrCat("feed ", Quoted(var.name())));
  }
}

}  // namespace

FedProgram LoadProgramAndFeeds(const Invocation& invocation) {
  OPGRAD_REQUIRE(!invocation.arguments.empty(), "PROGRAM is missing. See --help.");
  FedProgram fed{LoadProgram(invocation.arguments[0])};
  for (size_t i = 1; i < invocation.arguments.size(); ++i) {
    fed.feeds.push_back(ParseFeed(fed.program, invocation.arguments[i]));
  }
  return fed;
}

}  // namespace opgrad::cli
