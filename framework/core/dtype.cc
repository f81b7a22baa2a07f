#include "opgrad/framework/core/dtype.h"

#include "opgrad/framework/core/error.h"

namespace opgrad {

std::string ToString(DType dtype) {
  constexpr const char* kNames[] = {"float32", "float64", "int32", "int64", "uint8", "bool"};
  const auto index = static_cast<size_t>(dtype);
  return index < std::size(kNames) ? kNames[index] : StrCat("dtype ", index);
}

std::string ToString(DTypes dtypes) {
  std::vector<std::string> names;
  for (DType dtype : kEveryDType) {
    if (dtypes.contains(dtype)) names.push_back(ToString(dtype));
  }
  if (names.size() < 2) return Join(names);
  const std::string last = names.back();
  names.pop_back();
  return StrCat(Join(names), " or ", last);
}

DType ParseDType(std::string_view name) {
  std::vector<std::string> names;
  for (DType dtype : kEveryDType) {
    if (names.emplace_back(ToString(dtype)) == name) return dtype;
  }
  Fail("there is no dtype ", Quoted(name), ".", Suggest(name, names));
}

void FailOnDType(DType dtype, DTypes expected) {
  Fail("the data is ", dtype, " where ", expected, " is needed.");
}

}  // namespace opgrad
