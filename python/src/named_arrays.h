// Tensors by name, to and from Python's dicts.

#pragma once

#include "opgrad/framework/io/tensor_file.h"
#include "opgrad/python/src/arrays.h"

namespace opgrad::python {

OPGRAD_PYTHON_TYPE(ArraysByName, "dict[str, opgrad._typing.Array]");
OPGRAD_PYTHON_TYPE(ValuesByName, "collections.abc.Mapping[str, opgrad._typing.ArrayLike]");

inline nb::dict ToDict(nb::handle mapping) {
  if (PyDict_Check(mapping.ptr())) return nb::borrow<nb::dict>(mapping);
  OPGRAD_REQUIRE(nb::hasattr(mapping, "keys"), "a dict is needed, not ", KindOf(mapping), ".");
  nb::dict copy;
  copy.update(mapping);
  return copy;
}

// Shares the elements of the tensors, which must own them.
inline ArraysByName ToNumpy(const TensorsByName& tensors) {
  nb::dict arrays;
  for (const auto& [name, tensor] : tensors) arrays[nb::cast(name)] = ToNumpy(tensor);
  return nb::borrow<ArraysByName>(arrays);
}

}  // namespace opgrad::python
