#pragma once

#include "opgrad/python/src/binding.h"

namespace opgrad::python {

OPGRAD_PYTHON_TYPE(PathLike, "opgrad._typing.Path");

inline std::string ToPath(nb::handle path) {
  const auto bytes = nb::borrow<nb::bytes>(nb::module_::import_("os").attr("fsencode")(path));
  std::string text(bytes.c_str(), bytes.size());
  OPGRAD_REQUIRE(text.find('\0') == std::string::npos, "a path cannot hold a null character.");
  return text;
}

}  // namespace opgrad::python
