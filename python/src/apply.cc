#include "opgrad/python/src/apply.h"

#include "opgrad/framework/graph/graph.h"
#include "opgrad/python/src/access.h"
#include "opgrad/python/src/arrays.h"
#include "opgrad/python/src/recording.h"

namespace opgrad::python {
namespace {

std::vector<nb::object> Items(nb::handle value, bool may_be_list) {
  if (!may_be_list || !IsList(value)) return {nb::borrow(value)};
  std::vector<nb::object> items;
  for (nb::handle item : value) items.push_back(nb::borrow(item));
  return items;
}

// The first Var among the inputs, or among those that have the op's dtype.
Var FirstVar(const PythonOp& op, bool of_shared_dtype) {
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    if (!op.inputs[slot] || (of_shared_dtype && !op.def.inputs[slot].dtypes.empty())) continue;
    for (const nb::object& value : *op.inputs[slot]) {
      if (nb::isinstance<Var>(value)) return nb::cast<Var>(value);
      if (nb::isinstance<Size>(value) && !of_shared_dtype) return nb::cast<Size>(value).var();
    }
  }
  return {};
}

// A list of numbers takes the dtype of `like`, as a single number would.
Operand ToOperand(nb::handle value, const Program& program, const Var& like) {
  if (nb::isinstance<Var>(value)) return nb::cast<Var>(value);
  if (nb::isinstance<Size>(value)) return nb::cast<Size>(value);
  if (const nb::object number = AsNumber(value); number.is_valid()) {
    if (PyBool_Check(number.ptr())) return nb::cast<bool>(number);
    if (PyFloat_Check(number.ptr())) return nb::cast<double>(number);
    return ToInteger(number);
  }
  OPGRAD_REQUIRE(!IsSymbol(value), "it is a value from inside a composite's body.");
  const BorrowedArray array = BorrowArray(value, like ? like.dtype() : std::optional<DType>());
  return program.Constant(array.tensor, array.tensor.dtype());
}

Operands ToSizes(const std::vector<nb::object>& values) {
  if (values.size() == 1 && nb::isinstance<Var>(values[0])) return nb::cast<Var>(values[0]);
  Sizes sizes;
  for (const nb::object& value : values) {
    if (nb::isinstance<Var>(value)) {
      sizes.emplace_back(nb::cast<Var>(value));
    } else {
      sizes.push_back(nb::isinstance<Size>(value) ? nb::cast<Size>(value) : ToInteger(value));
    }
  }
  return sizes;
}

Operands ToOperands(const SlotDef& slot, const std::vector<nb::object>& values,
                    const Program& program, const Var& shared) try {
  if (!slot.sizes_attr.empty()) return ToSizes(values);
  const Var like = slot.dtypes.empty() ? shared : Var();
  if (values.size() == 1) return ToOperand(values[0], program, like);
  Vars vars;
  for (const nb::object& value : values) {
    const DType natural = PyFloat_Check(value.ptr()) ? DType::kFloat32 : DType::kInt64;
    vars.push_back(ToOperand(value, program, like).In(program, like ? like.dtype() : natural));
  }
  return vars;
} catch (const Error&) {
  RethrowAt(slot.sizes_attr.empty() ? "the input " + slot.name
                                    : "the attribute " + Quoted(slot.sizes_attr));
}

}  // namespace

PythonOp::PythonOp(const OpDef& def, nb::handle positional, const nb::dict& keywords) : def(def) {
  attrs.update(keywords);
  size_t next = 0;
  for (const SlotDef& slot : def.inputs) {
    nb::object value = nb::none();
    if (!slot.sizes_attr.empty()) {
      value = attrs.attr("pop")(slot.sizes_attr, nb::none());
      if (IsArray(value)) value = ToNumpy(BorrowArray(value).tensor).attr("tolist")();
    } else if (next < nb::len(positional)) {
      value = positional[next++];
    }
    inputs.emplace_back();
    if (!value.is_none()) inputs.back() = Items(value, slot.Is(kDuplicable));
  }
  OPGRAD_REQUIRE(next == nb::len(positional), def.type, " takes ", next, " inputs, but was given ",
                 nb::len(positional), ".",
                 def.attrs.empty() ? "" : " Give attributes by keyword: ", Join(NamesOf(def.attrs)),
                 def.attrs.empty() ? "" : ".");
}

nb::object ApplyOp(const PythonOp& op, const std::optional<Program>& program) {
  if (IsRecording()) return Record(op);
  const Var first = FirstVar(op, false);
  OPGRAD_REQUIRE(first || program, op.def.type, " needs a Var among its inputs, or `program=`.");
  const Program target = program ? *program : first.program();
  const Editing editing(target);
  Graph& graph = target.graph();
  Graph::Transaction transaction(graph);
  const std::string place = graph.NextPlace(op.def.type);
  Attrs attrs;
  std::vector<Operands> inputs;
  try {
    attrs = ToAttrs(op.def, op.attrs);
    const Var shared = FirstVar(op, true);
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      const auto& values = op.inputs[slot];
      inputs.push_back(values ? ToOperands(op.def.inputs[slot], *values, target, shared)
                              : Operands());
    }
  } catch (const Error&) {
    RethrowAt(place);
  }
  ApplyAll(target, op.def.type, inputs, attrs);
  transaction.Commit();

  nb::list by_slot;
  for (size_t slot = 0; slot < op.def.outputs.size(); ++slot) {
    const Vars vars = graph.Handles(graph.ops.back().outputs[slot]);
    if (op.def.outputs[slot].Is(kDuplicable)) {
      by_slot.append(vars);
    } else {
      by_slot.append(vars.empty() ? nb::none() : nb::cast(vars[0]));
    }
  }
  return GroupOutputs(op.def, by_slot);
}

nb::object GroupOutputs(const OpDef& def, const nb::list& by_slot) {
  nb::list shown;
  for (size_t slot = 0; slot < def.outputs.size(); ++slot) {
    if (!def.outputs[slot].Is(kIntermediate)) shown.append(by_slot[slot]);
  }
  return shown.size() == 1 ? nb::object(shown[0]) : nb::tuple(shown);
}

Var ToVar(nb::handle value) {
  OPGRAD_REQUIRE(nb::isinstance<Var>(value), "a Var is needed, not ", KindOf(value), ".");
  return nb::cast<Var>(value);
}

Vars ToVars(nb::handle value) {
  Vars vars;
  for (const nb::object& item : Items(value, true)) {
    vars.push_back(item.is_none() ? Var() : ToVar(item));
  }
  return vars;
}

nb::object FromSize(const Size& size) {
  return size.known() ? nb::int_(size.value()) : nb::cast(size);
}

}  // namespace opgrad::python
