#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/io/program_file.h"
#include "opgrad/framework/show/show.h"
#include "opgrad/python/src/access.h"
#include "opgrad/python/src/apply.h"
#include "opgrad/python/src/arrays.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;

OPGRAD_PYTHON_TYPE(FirstValue, "Init | opgrad._typing.ArrayLike");
OPGRAD_PYTHON_TYPE(OptionalVars, "collections.abc.Sequence[Var | None] | Var");

using Integers = std::vector<int64_t>;

// Numbers and lists are float32 unless they are all integers or bools.
Tensor ToValues(nb::handle values, const std::optional<DTypeLike>& dtype) {
  const Tensor tensor = CopyArray(values);
  if (dtype) return tensor.Exactly(ToDType(*dtype));
  return !IsArray(values) && IsFloat(tensor.dtype()) ? tensor.As(DType::kFloat32) : tensor;
}

template <auto kDeclare>
Var DeclareState(const Program& program, std::string_view name, const FirstValue& init,
                 const std::optional<Integers>& shape, const std::optional<DTypeLike>& dtype) {
  const Editing editing(program);
  if (nb::isinstance<Init>(init)) {
    OPGRAD_REQUIRE(shape, Quoted(name), " is given an Init, so it needs a shape.");
    return (program.*kDeclare)(name, *shape, nb::cast<const Init&>(init),
                               dtype ? ToDType(*dtype) : DType::kFloat32);
  }
  const Tensor values = ToValues(init, dtype);
  return (program.*kDeclare)(name, shape ? *shape : values.shape(), Init::Values(values),
                             values.dtype());
}

OPGRAD_PYTHON_TYPE(DeclaredShape, "collections.abc.Sequence[int | None]");

Shape ToShape(const DeclaredShape& sizes) {
  OPGRAD_REQUIRE(PySequence_Check(sizes.ptr()), "a shape is a tuple such as (-1, 3), not ",
                 KindOf(sizes), ".");
  const nb::object unknown = nb::module_::import_("opgrad._shape").attr("UnknownSize");
  Shape shape;
  for (nb::handle size : sizes) {
    shape.push_back(size.is_none() || nb::isinstance(size, unknown) ? kUnknown : ToInteger(size));
  }
  return shape;
}

constexpr auto kParameter =
    static_cast<Var (Program::*)(std::string_view, const Shape&, const Init&, DType) const>(
        &Program::Parameter);

// A method that must not see a change that is half done.
template <auto kMethod>
auto Read(const Program& program) {
  const Reading reading(program);
  return std::invoke(kMethod, program);
}

void BindProgramClass(nb::module_& module) {
  nb::class_<Init>(module, "Init", "How state gets its first value.")
      .def_static("constant", &Init::Constant, "value"_a)
      .def_static("uniform", &Init::Uniform, "low"_a, "high"_a)
      .def_static("normal", &Init::Normal, "mean"_a, "stddev"_a);

  nb::class_<Program>(module, "Program",
                      "A list of ops and named updates of state. An Executor runs it, and str() "
                      "gives its text form.")
      .def(nb::init<>())
      .def(
          "input",
          [](const Program& self, std::string_view name, const DeclaredShape& shape,
             const DTypeLike& dtype) {
            const Editing editing(self);
            return self.Input(name, ToShape(shape), ToDType(dtype));
          },
          "name"_a, "shape"_a, "dtype"_a = "float32",
          "A variable that each run feeds. A size of -1 or None may differ from run to run.")
      .def("parameter", &DeclareState<kParameter>, "name"_a, "init"_a, "shape"_a = nb::none(),
           "dtype"_a = nb::none(),
           "State that optimizers train, from its first values or from an Init and a shape. A name "
           "given twice is one parameter.")
      .def("state", &DeclareState<&Program::State>, "name"_a, "init"_a, "shape"_a = nb::none(),
           "dtype"_a = nb::none(), "State that optimizers leave alone.")
      .def(
          "constant",
          [](const Program& self, const ArrayLike& values, const std::optional<DTypeLike>& dtype) {
            const Tensor tensor = ToValues(values, dtype);
            const Editing editing(self);
            return self.Constant(tensor, tensor.dtype());
          },
          "values"_a, "dtype"_a = nb::none())
      .def("var", &Program::var, "name"_a, "The variable of this name.")
      .def("__contains__", &Program::Has, "name"_a)
      .def("inputs", &Program::inputs)
      .def("parameters", &Program::parameters, "prefix"_a = "")
      .def("update_names", &Program::update_names)
      .def_prop_rw(
          "seed", &Program::seed,
          [](const Program& self, uint64_t seed) {
            const Editing editing(self);
            self.set_seed(seed);
          },
          "Of initial values and random ops.")
      .def("clone", &Read<&Program::Clone>)
      .def("for_inference", &Read<&Program::ForInference>, "A copy without updates, in test mode.")
      .def("listing", &Read<&Listing>,
           "Its variables and ops for people, with shapes and parameter counts.")
      .def("to_dot", &Read<&ToDot>, "A picture in Graphviz's language.")
      .def(
          "__eq__", [](const Program& a, const Program& b) { return &a.graph() == &b.graph(); },
          nb::is_operator(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__",
           [](const Program& self) { return reinterpret_cast<intptr_t>(&self.graph()); })
      .def("__str__", [](const Program& self) {
        const Reading reading(self);
        return ToString(self);
      });

  module.def(
      "assign",
      [](const Var& state, const Var& value, std::string_view name) {
        const Editing editing(state);
        Assign(state, value, name);
      },
      "state"_a, "value"_a, "name"_a = kDefaultUpdateName,
      "Declares that `value` replaces `state` after each run that applies the update `name`.");
}

Program ProgramOf(const Vars& outputs) {
  OPGRAD_REQUIRE(!outputs.empty(), "there is no output to differentiate.");
  return outputs[0].program();
}

void BindGradients(nb::module_& module) {
  module.def(
      "grad",
      [](const OneOrMoreVars& outputs, const OneOrMoreVars& inputs,
         const std::optional<OptionalVars>& seeds, const Vars& no_grad_set) {
        const Vars ends = ToVars(outputs);
        const Editing editing(ProgramOf(ends));
        return Grad(ends, ToVars(inputs), {seeds ? ToVars(*seeds) : Vars(), no_grad_set});
      },
      "outputs"_a, "inputs"_a, "grad_outputs"_a = nb::none(), nb::kw_only(),
      "no_grad_set"_a = nb::tuple(),
      "Appends the backward ops, and returns a gradient for each input. An output of more than one "
      "element needs its `grad_outputs`. Gradients can be differentiated again.");
  module.def(
      "jvp",
      [](const OneOrMoreVars& outputs, const OneOrMoreVars& inputs, const OneOrMoreVars& tangents) {
        const Vars ends = ToVars(outputs);
        const Editing editing(ProgramOf(ends));
        return Jvp(ends, ToVars(inputs), ToVars(tangents));
      },
      "outputs"_a, "inputs"_a, "tangents"_a,
      "Forward mode: the change of each output as the inputs move along `tangents`.");
}

}  // namespace

void BindProgram(nb::module_& module) {
  BindProgramClass(module);
  BindGradients(module);
}

}  // namespace opgrad::python
