// What every file of the module opgrad._core includes.

#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/location.h"

namespace opgrad::python {

namespace nb = nanobind;

// Each adds one file's classes and functions to the module.
void BindErrors(nb::module_& module);
void BindVars(nb::module_& module);
void BindProgram(nb::module_& module);
void BindRegistry(nb::module_& module);
void BindRecording(nb::module_& module);
void BindRuntime(nb::module_& module);
void BindFiles(nb::module_& module);
void BindOnnx(nb::module_& module);
void BindOnnxExport(nb::module_& module);  // Part of BindOnnx.
void BindTraining(nb::module_& module);
void BindTrainLoop(nb::module_& module);
void BindLayers(nb::module_& module);
void BindTesting(nb::module_& module);

// The innermost line on the Python stack that is not in this package.
Location Caller();

// "a list", for messages.
std::string KindOf(nb::handle value);

// Inside a catch block for nb::python_error: sends the exception through C++ frames as an Error.
// If that Error reaches Python, the original is raised in its place.
[[noreturn]] void CarryPythonError(nb::python_error& error);

// Calls one of the user's functions from inside the library.
template <typename... Arguments>
nb::object CallBack(nb::handle function, Arguments&&... arguments) {
  try {
    return function(std::forward<Arguments>(arguments)...);
  } catch (nb::python_error& error) {
    CarryPythonError(error);
  }
}

template <typename Work>
auto ReleasingGil(const Work& work) {
  const nb::gil_scoped_release release;
  return work();
}

inline bool IsAnything(PyObject*) { return true; }

}  // namespace opgrad::python

// Declares a class that holds any Python object, and that the stubs show as `annotation`. We
// convert such arguments ourselves, since nanobind's casters cannot say what is wrong with a value.
#define OPGRAD_PYTHON_TYPE(Type, annotation)                                          \
  class Type : public nanobind::object {                                              \
    NB_OBJECT_DEFAULT(Type, nanobind::object, annotation, opgrad::python::IsAnything) \
  }
