#include <utility>

#include "opgrad/python/src/binding.h"

namespace opgrad::python {
namespace {

PyObject* error_class = nullptr;

// The exception that CarryPythonError last sent on its way, and the text that stands for it.
thread_local PyObject* carried = nullptr;
constexpr std::string_view kCarriedMark = "a Python function raised ";

// File names and messages may hold bytes that are not UTF-8.
std::string Utf8(nb::handle text) {
  return nb::borrow<nb::bytes>(text.attr("encode")("utf-8", "backslashreplace")).c_str();
}

void Raise(const Error& error) {
  std::string message = error.what();
  const nb::object original = nb::steal(std::exchange(carried, nullptr));
  if (original.is_valid() && message.find(kCarriedMark) != std::string::npos) {
    return PyErr_SetObject(original.type().ptr(), original.ptr());
  }
  if (const Location at = Caller(); at && message.find(ToString(at)) == std::string::npos) {
    message = StrCat(at, ": ", message);
  }
  const nb::object text =
      nb::steal(PyUnicode_DecodeUTF8(message.data(), message.size(), "backslashreplace"));
  PyErr_SetObject(error_class, text.ptr());
}

}  // namespace

Location Caller() {
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    const std::string name = nb::str(frame.attr("f_globals").attr("get")("__name__")).c_str();
    if (name == "opgrad" || name.starts_with("opgrad.")) continue;
    return {Utf8(frame.attr("f_code").attr("co_filename")),
            PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame.ptr()))};
  }
  return {};
}

std::string KindOf(nb::handle value) {
  return StrCat("a value of type ", nb::inst_name(value).c_str());
}

void CarryPythonError(nb::python_error& error) {
  if (error.matches(error_class)) Fail(Utf8(nb::str(error.value())));
  Py_XDECREF(std::exchange(carried, error.value().inc_ref().ptr()));
  Fail(kCarriedMark, Utf8(nb::repr(error.value())), ".");
}

void BindErrors(nb::module_& module) {
  error_class = PyErr_NewExceptionWithDoc(
      "opgrad._core.Error", "What opgrad raises. Its message names the line at fault.",
      PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(error_class);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      Raise(error);
    }
  });
}

}  // namespace opgrad::python
