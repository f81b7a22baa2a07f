#include "opgrad/python/src/access.h"
#include "opgrad/python/src/feeds.h"
#include "opgrad/python/src/paths.h"
#include "opgrad/tools/onnx/onnx.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;

OPGRAD_PYTHON_TYPE(Outputs, "collections.abc.Sequence[Var | str]");

Vars ToVars(const Program& program, const Outputs& outputs) {
  OPGRAD_REQUIRE(IsList(outputs), "the outputs must be a list, not ", KindOf(outputs), ".");
  Vars vars;
  for (nb::handle output : outputs) vars.push_back(ToVarRef(output).In(program));
  return vars;
}

void ToFile(const PathLike& path, const Program& program, const Scope& scope,
            const Outputs& outputs) {
  const std::string file = ToPath(path);
  const Reading reading(program);
  const Vars vars = ToVars(program, outputs);
  ReleasingGil([&] { ExportOnnx(file, program, scope, vars); });
}

nb::bytes ToBytes(const Program& program, const Scope& scope, const Outputs& outputs) {
  const Reading reading(program);
  const Vars vars = ToVars(program, outputs);
  const std::string bytes = ReleasingGil([&] { return ExportOnnxBytes(program, scope, vars); });
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void BindOnnxExport(nb::module_& module) {
  module.def("to_onnx", &ToFile, "path"_a, "program"_a, "scope"_a, "outputs"_a,
             "Writes the part of the program that computes `outputs` as an ONNX model, with the "
             "scope's state as its weights.");
  module.def("to_onnx", &ToBytes, "program"_a, "scope"_a, "outputs"_a, "The model's bytes.");
}

}  // namespace opgrad::python
