// Python's values as an op's inputs and attributes.

#pragma once

#include "opgrad/framework/graph/apply.h"
#include "opgrad/framework/registry/op_def.h"
#include "opgrad/python/src/binding.h"

namespace opgrad::python {

OPGRAD_PYTHON_TYPE(Function, "collections.abc.Callable[..., typing.Any]");
OPGRAD_PYTHON_TYPE(OneOrMoreVars, "Var | collections.abc.Sequence[Var]");

// A use of an operator as Python gave it.
struct PythonOp {
  // `positional` has a value for each of the first slots that do not stand in for an attribute.
  PythonOp(const OpDef& def, nb::handle positional, const nb::dict& keywords);

  const OpDef& def;
  std::vector<std::optional<std::vector<nb::object>>> inputs;  // By slot.
  nb::dict attrs;
};

// Appends the op to the program of its inputs, or else to `program`. Returns what GroupOutputs
// does.
nb::object ApplyOp(const PythonOp& op, const std::optional<Program>& program = {});

// The value of the only output slot that is not intermediate, or a tuple of those values.
nb::object GroupOutputs(const OpDef& def, const nb::list& by_slot);

// `def`, if there is one, says whether the value is meant as a tensor.
Attribute ToAttribute(nb::handle value, const AttrDef* def = nullptr);
Attrs ToAttrs(const OpDef& def, const nb::dict& values);
nb::object FromAttribute(const Attribute& attribute);

Var ToVar(nb::handle value);

// Takes a Var or a sequence, in which None is an empty Var.
Vars ToVars(nb::handle value);

// An int if the size is known.
nb::object FromSize(const Size& size);

}  // namespace opgrad::python
