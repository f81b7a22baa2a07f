#include "opgrad/operators/operators.h"
#include "opgrad/python/src/access.h"
#include "opgrad/python/src/binding.h"

namespace opgrad::python {

using nb::literals::operator""_a;

void BindLayers(nb::module_& module) {
  module.def(
      "linear",
      [](const Var& x, int64_t size, std::string_view name, bool bias) {
        const Editing editing(x);
        return Linear(x, size, name, {.bias = bias});
      },
      "x"_a, "size"_a, "name"_a = "", nb::kw_only(), "bias"_a = true);
}

}  // namespace opgrad::python
