// Stands in for the files onnx*.cc where opgrad::onnx is not built.

#include "opgrad/python/src/binding.h"

namespace opgrad::python {

void BindOnnx(nb::module_& module) {
  for (const char* name : {"from_onnx", "to_onnx", "OnnxRunner"}) {
    module.def(name, [](const nb::args&, const nb::kwargs&) {
      Fail("this opgrad was built without ONNX. Install libonnx-dev, and build it again.");
    });
  }
}

}  // namespace opgrad::python
