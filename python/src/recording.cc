#include "opgrad/python/src/recording.h"

#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <map>

#include "opgrad/framework/graph/attr_descs.h"
#include "opgrad/framework/graph/composite.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/python/src/arrays.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;

// A name in a body: an input, an attribute or a result.
struct Symbol {
  int64_t recording;
  std::string name;
  bool is_list = false;
};

class Recording;
thread_local Recording* current = nullptr;

class Recording {
 public:
  explicit Recording(OpProto proto) : proto_(std::move(proto)) {
    OPGRAD_REQUIRE(current == nullptr, "a composite cannot be defined in the body of another.");
    current = this;
  }
  Recording(const Recording&) = delete;
  ~Recording() { current = nullptr; }

  nb::object Name(std::string name, bool is_list) const {
    return nb::cast(Symbol{id_, std::move(name), is_list});
  }

  nb::object Append(const PythonOp& op) try {
    OpDesc desc;
    desc.set_type(op.def.type);
    nb::dict attrs, fixed;
    attrs.update(op.attrs);
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (!op.inputs[slot]) continue;
      const SlotDef& def = op.def.inputs[slot];
      if (!def.sizes_attr.empty()) {
        attrs[def.sizes_attr.c_str()] = nb::cast(*op.inputs[slot]);
        continue;
      }
      OpDesc::Slot& added = *desc.add_inputs();
      added.set_parameter(def.name);
      for (const nb::object& value : *op.inputs[slot]) added.add_arguments(ArgumentFor(value));
    }
    for (const auto& [name, value] : attrs) {
      const nb::list items = IsList(value) ? nb::list(value) : nb::list(nb::make_tuple(value));
      if (std::none_of(items.begin(), items.end(), IsSymbol)) {
        fixed[name] = value;
        continue;
      }
      OpDesc::Attr& added = *desc.add_attrs();
      added.set_name(nb::str(name).c_str());
      for (nb::handle item : items) added.add_arguments(ArgumentFor(item));
    }
    for (const auto& [name, value] : ToAttrs(op.def, fixed))
      *desc.add_attrs() = ToDesc(name, value);
    return Finish(op.def, std::move(desc));
  } catch (const Error&) {
    RethrowAt("in " + op.def.type);
  }

  // Makes `result` the next output.
  void Return(nb::handle result, const std::string& name) {
    OPGRAD_REQUIRE(IsSymbol(result), "a body must return what it computed, not ", KindOf(result),
                   ".");
    OpProto::Slot& output = *proto_.add_outputs();
    output.set_name(name);
    output.set_duplicable(nb::cast<const Symbol&>(result).is_list);
    std::string old = ArgumentFor(result);
    if (!old.starts_with(kResultMark) || old.ends_with(']') || renamed_.contains(old)) {
      OPGRAD_REQUIRE(!output.duplicable(), "a body can return a list only once, as an op gave it.");
      old = ArgumentFor(Append(PythonOp(GetOp("identity"), nb::make_tuple(result), nb::dict())));
    }
    renamed_[old] = name;
  }

  const OpDef& Register(Location at) {
    for (OpDesc& op : *proto_.mutable_body()) {
      for (OpDesc::Slot& slot : *op.mutable_inputs()) Rename(*slot.mutable_arguments());
      for (OpDesc::Slot& slot : *op.mutable_outputs()) Rename(*slot.mutable_arguments());
      for (OpDesc::Attr& attr : *op.mutable_attrs()) Rename(*attr.mutable_arguments());
    }
    LocalOps ops;
    ops.Define(proto_, at, lines_);
    return *ops.Register().front();
  }

 private:
  // No input or attribute can start with it.
  static constexpr char kResultMark = '%';

  std::string ArgumentFor(nb::handle value) {
    if (IsSymbol(value)) {
      const auto& symbol = nb::cast<const Symbol&>(value);
      OPGRAD_REQUIRE(symbol.recording == id_, "it is given a value from another composite's body.");
      return symbol.name;
    }
    OPGRAD_REQUIRE(!nb::isinstance<Var>(value) && !nb::isinstance<Size>(value),
                   "a body cannot use a Var from outside it. Take it as an input.");
    if (const nb::object number = AsNumber(value); number.is_valid()) {
      if (PyBool_Check(number.ptr())) return nb::cast<bool>(number) ? "true" : "false";
      return PyFloat_Check(number.ptr()) ? nb::repr(nb::float_(number)).c_str()
                                         : std::to_string(ToInteger(number));
    }
    nb::dict attrs;
    attrs["value"] = ToNumpy(CopyArray(value));
    return ArgumentFor(Append(PythonOp(GetOp("constant"), nb::tuple(), attrs)));
  }

  nb::object Finish(const OpDef& def, OpDesc desc) {
    nb::list by_slot;
    for (const SlotDef& slot : def.outputs) {
      OpDesc::Slot& added = *desc.add_outputs();
      added.set_parameter(slot.name);
      added.add_arguments(kResultMark + std::to_string(results_++));
      by_slot.append(Name(added.arguments(0), slot.Is(kDuplicable)));
    }
    *proto_.add_body() = std::move(desc);
    lines_.push_back(Caller());
    return GroupOutputs(def, by_slot);
  }

  void Rename(google::protobuf::RepeatedPtrField<std::string>& arguments) const {
    for (std::string& argument : arguments) {
      const auto found = renamed_.find(argument.substr(0, argument.find('[')));
      if (found != renamed_.end()) argument.replace(0, found->first.size(), found->second);
    }
  }

  static inline int64_t count_ = 0;  // The GIL guards it.
  const int64_t id_ = ++count_;
  OpProto proto_;
  std::vector<Location> lines_;
  std::map<std::string, std::string> renamed_;
  int results_ = 0;
};

using InputSpec = std::tuple<std::string, bool, bool, std::vector<DTypeLike>>;
using AttrSpec = std::tuple<std::string, std::string, bool, nb::object>;

OpProto Declare(const std::vector<InputSpec>& inputs, const std::vector<AttrSpec>& attrs) {
  OpProto proto;
  for (const auto& [name, is_list, optional, dtypes] : inputs) {
    OpProto::Slot& slot = *proto.add_inputs();
    slot.set_name(name);
    slot.set_duplicable(is_list);
    slot.set_optional(optional);
    for (const DTypeLike& dtype : dtypes) slot.add_dtypes(ToDesc(ToDType(dtype)));
  }
  for (const auto& [name, type, required, fallback] : attrs) {
    OpProto::Attr& attr = *proto.add_attrs();
    attr.set_name(name);
    attr.set_type(type);
    attr.set_required(required);
    if (!fallback.is_none()) *attr.mutable_default_value() = ToDesc("", ToAttribute(fallback));
  }
  return proto;
}

void RegisterComposite(const std::string& type, const std::string& doc, const Function& body,
                       const std::vector<InputSpec>& inputs, const std::vector<AttrSpec>& attrs) {
  OpProto proto = Declare(inputs, attrs);
  proto.set_type(type);
  proto.set_doc(doc);
  Recording recording(proto);
  nb::list positional;
  nb::dict keywords;
  for (const auto& slot : proto.inputs())
    positional.append(recording.Name(slot.name(), slot.duplicable()));
  for (const auto& attr : proto.attrs()) {
    const bool is_list = attr.type().ends_with("list") || !attr.default_value().ints().empty() ||
                         !attr.default_value().floats().empty();
    keywords[attr.name().c_str()] = recording.Name(attr.name(), is_list);
  }
  const nb::object results = body(*positional, **keywords);
  if (!IsList(results)) recording.Return(results, "Out");
  for (size_t i = 0; IsList(results) && i < nb::len(results); ++i) {
    recording.Return(results[i], StrCat("Out", i));
  }
  recording.Register(Caller());
}

nb::object SizeOf(nb::handle self, nb::handle axis) {
  const nb::object ops = nb::module_::import_("opgrad.ops");
  if (axis.is_none()) return ops.attr("size_of")(ops.attr("flatten")(self));
  return ops.attr("size_of")(self, "axis"_a = axis);
}

}  // namespace

bool IsRecording() { return current != nullptr; }
bool IsSymbol(nb::handle value) { return nb::isinstance<Symbol>(value); }
nb::object Record(const PythonOp& op) { return current->Append(op); }

void BindRecording(nb::module_& module) {
  const nb::object base = module.attr("Arithmetic");
  nb::class_<Symbol> symbol(module, "Symbol", base, "What stands for a Var in a composite's body.");
  symbol
      .def("size", &SizeOf, "axis"_a = nb::none())
      // As an attribute's value, a variable stands for its dtype.
      .def_prop_ro("dtype", [](const Symbol& self) { return self; })
      .def_prop_ro("program", [](const Symbol&) { return std::optional<Program>(); })
      .def(
          "__getitem__",
          [](nb::handle self, nb::handle key) {
            const auto& list = nb::cast<const Symbol&>(self);
            if (!list.is_list)
              return nb::module_::import_("opgrad._indexing").attr("subscript")(self, key);
            return nb::cast(Symbol{list.recording, StrCat(list.name, "[", ToInteger(key), "]")});
          },
          nb::arg().none(), nb::sig("def __getitem__(self, key: opgrad._typing.Index, /) -> Var"))
      .def("__iter__", [](const Symbol&) {
        Fail("in a body, the length of a list or an axis is not known. Index it: parts[0].");
      });
  for (const char* name : {"shape", "ndim"}) {
    symbol.def_prop_ro(name, [](const Symbol&) {
      Fail("a body is recorded once for every rank and size. Use size(axis) and negative axes.");
    });
  }
  module.def("register_composite", &RegisterComposite, "type"_a, "doc"_a, "body"_a, "inputs"_a,
             "attrs"_a,
             "An input is (name, is a list, is optional, dtypes), and an attribute is (name, type, "
             "is required, default).");
}

}  // namespace opgrad::python
