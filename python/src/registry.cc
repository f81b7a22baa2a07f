#include "opgrad/framework/registry/registry.h"

#include "opgrad/framework/io/operator_file.h"
#include "opgrad/python/src/apply.h"
#include "opgrad/python/src/paths.h"
#include "opgrad/tools/cli/manual.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;

std::vector<std::string> TypesOf(const std::vector<const OpDef*>& defs) {
  std::vector<std::string> types;
  for (const OpDef* def : defs) {
    if (def->forward == nullptr) types.push_back(def->type);
  }
  return types;
}

void BindRecords(nb::module_& module) {
  nb::class_<SlotDef> slot(module, "SlotDef");
  slot.def_ro("name", &SlotDef::name).def_ro("sizes_attr", &SlotDef::sizes_attr);
  constexpr std::pair<const char*, SlotFlags> kFlags[] = {{"duplicable", kDuplicable},
                                                          {"optional", kOptional},
                                                          {"intermediate", kIntermediate},
                                                          {"static", kStatic}};
  for (const auto& [name, flag] : kFlags) {
    slot.def_prop_ro(name, [flag](const SlotDef& self) { return self.Is(flag); });
  }

  nb::class_<AttrDef>(module, "AttrDef")
      .def_ro("name", &AttrDef::name)
      .def_ro("required", &AttrDef::required)
      .def_ro("choices", &AttrDef::choices)
      .def_prop_ro("type", [](const AttrDef& self) { return ToString(self.type); })
      .def_prop_ro("default", [](const AttrDef& self) {
        return self.default_value ? FromAttribute(*self.default_value) : nb::none();
      });

  nb::class_<OpDef>(module, "OpDef", "An operator's record. str() gives its entry in the manual.")
      .def_ro("type", &OpDef::type)
      .def_ro("doc", &OpDef::doc)
      .def_ro("inputs", &OpDef::inputs)
      .def_ro("outputs", &OpDef::outputs)
      .def_ro("attrs", &OpDef::attrs)
      .def("__str__", &cli::DescribeOp);
}

}  // namespace

void BindRegistry(nb::module_& module) {
  BindRecords(module);
  module.def("op_types", [] { return TypesOf(RegisteredOps()); });
  module.def("get_op", &GetOp, "type"_a, nb::rv_policy::reference);
  module.def(
      "apply",
      [](std::string_view type, const nb::sequence& inputs, const nb::dict& attrs,
         const std::optional<Program>& program) {
        return ApplyOp(PythonOp(GetOp(type), inputs, attrs), program);
      },
      "type"_a, "inputs"_a, "attrs"_a, "program"_a = nb::none(),
      nb::sig("def apply(type: str, inputs: collections.abc.Sequence[object], "
              "attrs: dict[str, object], program: Program | None = None) -> typing.Any"));
  module.def(
      "load_plugin", [](const PathLike& path) { return TypesOf(LoadOperators(ToPath(path))); },
      "path"_a,
      "Adds the operators of a shared library, or of a .pbtxt or .pb file, to opgrad.ops. Returns "
      "their types.");
}

}  // namespace opgrad::python
