#include "opgrad/python/src/binding.h"
#include "opgrad/version.h"

NB_MODULE(_core, module) {
  namespace python = opgrad::python;
  // Objects that are alive at exit, in a traceback or a notebook's history, are no fault.
  nanobind::set_leak_warnings(false);
  module.attr("__version__") = OPGRAD_VERSION;
  python::BindErrors(module);
  python::BindVars(module);
  python::BindProgram(module);
  python::BindRegistry(module);
  python::BindRecording(module);
  python::BindRuntime(module);
  python::BindFiles(module);
  python::BindOnnx(module);
  python::BindTraining(module);
  python::BindTrainLoop(module);
  python::BindLayers(module);
  python::BindTesting(module);
}
