// While a thread runs the Python body of a composite, the ops that it applies are written into an
// OpProto instead of a program. The body runs once, on symbols that have no dtype and no shape, so
// the record holds for all of them and the library never has to call Python.

#pragma once

#include "opgrad/python/src/apply.h"

namespace opgrad::python {

bool IsRecording();
bool IsSymbol(nb::handle value);

// As ApplyOp, but it returns symbols.
nb::object Record(const PythonOp& op);

}  // namespace opgrad::python
