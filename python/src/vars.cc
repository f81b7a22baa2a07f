#include <functional>

#include "opgrad/framework/registry/registry.h"
#include "opgrad/python/src/access.h"
#include "opgrad/python/src/apply.h"
#include "opgrad/python/src/arrays.h"

namespace opgrad::python {
namespace {

OPGRAD_PYTHON_TYPE(SizeOrInt, "Size | int");

// The base class of all that has NumPy's operators. Its methods never look inside `self`.
struct Arithmetic {};

struct Method {
  const char* name;
  const char* type;
};

constexpr Method kUnary[] = {
    {"neg", "negative"}, {"pos", "identity"}, {"abs", "abs"}, {"invert", "logical_not"}};
constexpr Method kComparisons[] = {{"lt", "less"},    {"le", "less_equal"},
                                   {"gt", "greater"}, {"ge", "greater_equal"},
                                   {"eq", "equal"},   {"ne", "not_equal"}};
constexpr Method kBinary[] = {
    {"add", "add"},        {"sub", "subtract"},   {"mul", "multiply"},
    {"truediv", "divide"}, {"mod", "remainder"},  {"floordiv", "floor_divide"},
    {"pow", "pow"},        {"matmul", "matmul"},  {"and", "logical_and"},
    {"or", "logical_or"},  {"xor", "logical_xor"}};

nb::object ApplyTo(const char* type, const nb::tuple& inputs) {
  return ApplyOp(PythonOp(GetOp(type), inputs, nb::dict()));
}

nb::object ApplyBinary(const char* type, nb::handle self, nb::handle other, bool reflected) {
  const bool is_operand = nb::isinstance<Arithmetic>(other) || AsNumber(other).is_valid() ||
                          IsList(other) || IsArray(other);
  if (!is_operand) return nb::not_implemented();
  return ApplyTo(type, reflected ? nb::make_tuple(other, self) : nb::make_tuple(self, other));
}

void DefineBinary(nb::class_<Arithmetic>& base, const std::string& name, const char* type,
                  bool reflected) {
  const std::string signature =
      StrCat("def ", name, "(self, other: opgrad._typing.Operand, /) -> Var");
  base.def(
      name.c_str(),
      [=](nb::handle self, nb::handle other) { return ApplyBinary(type, self, other, reflected); },
      nb::arg().none(), nb::sig(signature.c_str()));
}

nb::handle BindArithmetic(nb::module_& module) {
  nb::class_<Arithmetic> base(module, "Arithmetic", "NumPy's operators, each of which adds an op.");
  for (const auto& [stem, type] : kUnary) {
    const std::string name = StrCat("__", stem, "__");
    base.def(
        name.c_str(), [type](nb::handle self) { return ApplyTo(type, nb::make_tuple(self)); },
        nb::sig(StrCat("def ", name, "(self) -> Var").c_str()));
  }
  for (const auto& [stem, type] : kComparisons) {
    DefineBinary(base, StrCat("__", stem, "__"), type, false);
  }
  for (const auto& [stem, type] : kBinary) {
    DefineBinary(base, StrCat("__", stem, "__"), type, false);
    DefineBinary(base, StrCat("__r", stem, "__"), type, true);
  }
  base.def("__hash__", [](nb::handle self) { return reinterpret_cast<intptr_t>(self.ptr()) >> 4; })
      .def("__bool__",
           [](nb::handle) -> bool {
             Fail(
                 "this value is not known until the program runs, so Python cannot branch on it. "
                 "Use ops.where.");
           })
      .def(
          "__array__",
          [](nb::handle, const nb::args&, const nb::kwargs&) {
            Fail(
                "a Var has no values until it is fetched from an Executor's run. To compute with "
                "it, use opgrad.ops in place of NumPy.");
          },
          nb::sig("def __array__(self, *args: object, **kwargs: object) -> typing.NoReturn"))
      .def(
          "__getitem__",
          [](nb::handle self, nb::handle key) {
            return nb::module_::import_("opgrad._indexing").attr("subscript")(self, key);
          },
          nb::arg().none(), nb::sig("def __getitem__(self, key: opgrad._typing.Index, /) -> Var"))
      .def_prop_ro(
          "T", [](nb::handle self) { return ApplyTo("transpose", nb::make_tuple(self)); },
          nb::sig("def T(self) -> Var"));
  // Makes `array * var` come here, and keeps Python from iterating with __getitem__ for ever.
  base.attr("__array_ufunc__") = nb::none();
  base.attr("__iter__") = nb::none();
  return base;
}

nb::object OpFunction(const char* type) { return nb::module_::import_("opgrad.ops").attr(type); }

// NumPy's methods that are an operator of the same name.
void BindArrayMethods(nb::handle type) {
  auto base = nb::borrow<nb::class_<Arithmetic>>(type);
  for (const char* name : {"sum", "mean", "prod", "max", "min", "argmax", "argmin", "any", "all"}) {
    const std::string signature =
        StrCat("def ", name, "(self, axis: int | collections.abc.Sequence[int] | None = None, ",
               "keepdims: bool = False) -> Var");
    base.def(
        name,
        [name](nb::handle self, nb::handle axis, bool keepdims) {
          return OpFunction(name)(self, nb::arg("axis") = axis, nb::arg("keepdims") = keepdims);
        },
        nb::arg("axis") = nb::none(), nb::arg("keepdims") = false, nb::sig(signature.c_str()));
  }
  base.def(
      "reshape",
      [](nb::handle self, const nb::args& shape) {
        const nb::object sizes =
            shape.size() == 1 && IsList(shape[0]) ? nb::borrow(shape[0]) : nb::borrow(shape);
        return OpFunction("reshape")(self, nb::arg("shape") = sizes);
      },
      nb::sig("def reshape(self, *shape: typing.Any) -> Var"));
  base.def(
      "astype",
      [](nb::handle self, nb::handle dtype) {
        return OpFunction("cast")(self, nb::arg("dtype") = dtype);
      },
      nb::arg("dtype"), nb::sig("def astype(self, dtype: opgrad._typing.DTypeLike) -> Var"));
}

// Between sizes and integers the result is a size. With anything else it is a Var.
void DefineOnSizes(nb::class_<Size>& size, const Method& method,
                   Size (*combine)(const Size&, const Size&)) {
  for (const bool reflected : {false, true}) {
    const std::string name = StrCat(reflected ? "__r" : "__", method.name, "__");
    const auto call = [=, type = method.type](nb::handle self, nb::handle other) {
      const bool is_size = nb::isinstance<Size>(other);
      if (!is_size && (!PyIndex_Check(other.ptr()) || IsArray(other))) {
        return ApplyBinary(type, self, other, reflected);
      }
      const Size a = nb::cast<Size>(self), b = is_size ? nb::cast<Size>(other) : ToInteger(other);
      const Editing editing(a.var());
      return FromSize(reflected ? combine(b, a) : combine(a, b));
    };
    size.def(name.c_str(), call,
             nb::sig(StrCat("def ", name, "(self, other: opgrad._typing.Operand, /) -> typing.Any")
                         .c_str()));
  }
}

void BindSize(nb::module_& module, nb::handle base) {
  nb::class_<Size> size(
      module, "Size", base,
      "A size that is known only at run time. It can stand in a shape, and beside "
      "a Var it takes that Var's dtype.");
  size.def_prop_ro(
          "var", [](const Size& self) { return self.var(); }, "It as an int64 scalar.")
      .def(
          "__neg__", [](nb::handle self) { return self.attr("__rsub__")(0); },
          nb::sig("def __neg__(self) -> typing.Any"))
      .def("__repr__",
           [](const Size& self) { return StrCat("<Size ", Quoted(self.var().name()), ">"); });
  DefineOnSizes(size, {"add", "add"}, &operator+);
  DefineOnSizes(size, {"sub", "subtract"}, &operator-);
  DefineOnSizes(size, {"mul", "multiply"}, &operator*);
  DefineOnSizes(size, {"floordiv", "floor_divide"}, &operator/);
}

nb::tuple ShapeOf(const Var& var) {
  nb::list sizes;
  for (const int64_t size : Shape(var.shape())) {
    if (size == kUnknown) {
      sizes.append(nb::module_::import_("opgrad._shape").attr("UnknownSize")(var, sizes.size()));
    } else {
      sizes.append(size);
    }
  }
  return nb::tuple(sizes);
}

}  // namespace

void BindVars(nb::module_& module) {
  const nb::handle base = BindArithmetic(module);
  BindArrayMethods(base);
  BindSize(module, base);
  nb::class_<Var>(module, "Var", base,
                  "A variable of a program. It has a dtype and a shape now, and a value in a run.")
      .def_prop_ro("name", [](const Var& self) { return self.name(); })
      .def_prop_ro("program", &Var::program)
      .def_prop_ro("dtype", [](const Var& self) { return ToNumpy(self.dtype()); })
      .def_prop_ro("ndim", &Var::rank)
      .def_prop_ro(
          "shape", &ShapeOf, nb::sig("def shape(self) -> tuple[typing.Any, ...]"),
          "A size that is known only at run time equals -1, but computes as size(axis) does.")
      .def_prop_rw(
          "stop_gradient", &Var::stop_gradient,
          [](const Var& self, bool stop) {
            const Editing editing(self);
            self.set_stop_gradient(stop);
          },
          "No gradient flows to or through a variable with this mark.")
      .def(
          "size",
          [](const Var& self, std::optional<int64_t> axis) {
            const Editing editing(self);
            return nb::borrow<SizeOrInt>(FromSize(axis ? self.size(*axis) : self.count()));
          },
          nb::arg("axis") = nb::none(), "The size along an axis, or else the number of elements.")
      .def(
          "named",
          [](const Var& self, std::string_view name) {
            const Editing editing(self);
            return self.Named(name);
          },
          nb::arg("name"), "Renames the variable, for files, messages and fetching by name.")
      .def("__repr__", [](const Var& self) {
        return StrCat("<Var ", Quoted(self.name()), " ", self.type(), ">");
      });
}

}  // namespace opgrad::python
