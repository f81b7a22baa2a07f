// Feeds from Python's keys and arrays.

#pragma once

#include "opgrad/framework/runtime/executor.h"
#include "opgrad/python/src/arrays.h"

namespace opgrad::python {

OPGRAD_PYTHON_TYPE(Feeds, "opgrad._typing.Feeds");

inline VarRef ToVarRef(nb::handle key) {
  if (PyUnicode_Check(key.ptr())) return nb::cast<std::string>(key);
  OPGRAD_REQUIRE(nb::isinstance<Var>(key), "a feed or fetch is a Var or a name, not ", KindOf(key),
                 ".");
  return nb::cast<const Var&>(key);
}

// Adds to `owners` what keeps the feed's memory alive.
inline Feed ToFeed(const Program& program, nb::handle key, nb::handle value,
                   std::vector<nb::object>& owners) {
  VarRef ref = ToVarRef(key);
  const auto dtype = IsArray(value) ? std::optional<DType>() : ref.In(program).dtype();
  try {
    BorrowedArray array = BorrowArray(value, dtype);
    owners.push_back(std::move(array.owner));
    return {std::move(ref), std::move(array.tensor)};
  } catch (const Error&) {
    RethrowAt("the feed for " + Quoted(ref.In(program).name()));
  }
}

}  // namespace opgrad::python
