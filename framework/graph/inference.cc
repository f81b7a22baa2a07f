#include "opgrad/framework/graph/inference.h"

#include <algorithm>

#include "opgrad/framework/graph/body.h"

namespace opgrad {
namespace {

using SlotTypes = std::vector<std::vector<TensorType>>;

std::string Label(const SlotDef& slot, const Argument& argument) {
  return argument.name.empty() ? slot.name : StrCat(slot.name, " ", Quoted(argument.name));
}

bool HasFloat(const std::vector<Argument>& slot) {
  return std::ranges::any_of(slot, [](const Argument& var) { return IsFloat(var.type.dtype); });
}

void CheckCounts(const OpInfo& op) {
  for (const SlotDef& slot : op.def().inputs) {
    const int count = op.Count(slot.name);
    OPGRAD_REQUIRE(count > 0 || slot.Is(kOptional), "the input ", slot.name, " is missing.");
    OPGRAD_REQUIRE(count <= 1 || slot.Is(kDuplicable), "the input ", slot.name,
                   " takes one variable, but was given ", count, ".");
    OPGRAD_REQUIRE(count == 0 || op.attrs().Find(slot.sizes_attr) == nullptr, "give the attribute ",
                   Quoted(slot.sizes_attr), " or the input ", slot.name, ", not both.");
  }
  for (const AttrDef& attr : op.def().attrs) {
    OPGRAD_REQUIRE(!attr.required || op.Given(attr.name), "the attribute ", Quoted(attr.name), " (",
                   attr.type, ") is missing.");
  }
}

// Returns whether any input has the op's dtype.
bool CheckDTypes(const OpInfo& op) {
  const SlotDef* first_slot = nullptr;
  const Argument* first = nullptr;
  for (size_t index = 0; index < op.def().inputs.size(); ++index) {
    const SlotDef& slot = op.def().inputs[index];
    for (const Argument& argument : op.input_arguments()[index]) {
      const DType dtype = argument.type.dtype;
      const bool shared = slot.dtypes.empty();
      OPGRAD_REQUIRE(!shared || first == nullptr || dtype == first->type.dtype,
                     Label(*first_slot, *first), " is ", first->type.dtype, " and ",
                     Label(slot, argument), " is ", dtype,
                     "; they must have one dtype. Cast one of them.");
      const DTypes accepted = shared ? op.def().dtypes : slot.dtypes;
      OPGRAD_REQUIRE(accepted.contains(dtype), Label(slot, argument), " is ", dtype,
                     "; it must be ", accepted, ". Cast it.");
      if (shared && first == nullptr) {
        first_slot = &slot;
        first = &argument;
      }
    }
  }
  return first != nullptr;
}

// A grad kernel trusts the forward outputs and their gradients to be what the forward op gives.
void CheckAgainstForward(const OpInfo& grad, const std::string& slot,
                         const std::vector<TensorType>& expected) {
  if (grad.def().InputIndex(slot) < 0) return;
  OPGRAD_REQUIRE(grad.Count(slot) == expected.size(), "the input ", slot, " needs ",
                 expected.size(), " variables, but was given ", grad.Count(slot), ".");
  for (int i = 0; i < expected.size(); ++i) {
    const TensorType& type = grad.type(slot, i);
    OPGRAD_REQUIRE(type.dtype == expected[i].dtype && Compatible(type.shape, expected[i].shape),
                   grad.Describe(slot, i), " of ", type.dtype, ", but ", grad.def().forward->type,
                   " gives ", expected[i], ".");
  }
}

SlotTypes InferGradOutputs(const OpInfo& grad) {
  const OpInfo forward = ForwardOf(grad);
  const SlotTypes results = InferOutputs(forward);
  for (size_t slot = 0; slot < results.size(); ++slot) {
    const std::string& name = forward.def().outputs[slot].name;
    CheckAgainstForward(grad, name, results[slot]);
    const bool has_gradient = !results[slot].empty() && IsFloat(results[slot][0].dtype);
    CheckAgainstForward(grad, StrCat(name, kGradSuffix),
                        has_gradient ? results[slot] : std::vector<TensorType>());
  }
  SlotTypes gradients;
  for (size_t slot = 0; slot < forward.def().inputs.size(); ++slot) {
    if (forward.def().inputs[slot].Is(kNoGradient)) continue;
    gradients.emplace_back();
    if (!HasFloat(forward.input_arguments()[slot])) continue;
    for (const Argument& input : forward.input_arguments()[slot]) {
      gradients.back().push_back(input.type);
    }
  }
  return gradients;
}

SlotTypes InferFromRule(const OpInfo& op) {
  const std::vector<TensorType> flat = op.def().shape_rule(op);
  SlotTypes types;
  auto next = flat.begin();
  for (size_t count : OutputCounts(op, flat.size())) {
    types.emplace_back(next, next + count);
    next += count;
  }
  for (const TensorType& type : flat) MultiplySizes(type.shape.count(), SizeOf(type.dtype));
  return types;
}

SlotTypes InferFromBody(const OpInfo& op) {
  const ExpandedBody body = ExpandBody(op);
  SlotTypes types;
  for (const std::vector<VarId>& slot : body.outputs) {
    types.emplace_back();
    for (VarId id : slot) types.back().push_back(body.graph->vars[id].type);
  }
  return types;
}

}  // namespace

Attrs CheckAttrs(const OpDef& def, const Attrs& attrs) {
  Attrs checked;
  for (const auto& [name, value] : attrs) {
    const AttrDef* attr = def.FindAttr(name);
    OPGRAD_REQUIRE(attr != nullptr, "there is no attribute ", Quoted(name), ".",
                   def.attrs.empty() ? StrCat(" ", def.type, " has none.")
                                     : Suggest(name, NamesOf(def.attrs)));
    checked.Set(name, CheckAttribute(*attr, value));
  }
  return checked;
}

SlotTypes InferOutputs(const OpInfo& op) {
  const OpDef& def = op.def();
  CheckCounts(op);
  const bool has_dtype = CheckDTypes(op);
  if (def.forward != nullptr) return InferGradOutputs(op);
  SlotTypes types = def.shape_rule ? InferFromRule(op) : InferFromBody(op);
  if (!has_dtype && !types[0].empty()) {
    OPGRAD_REQUIRE(def.dtypes.contains(types[0][0].dtype), "its result would be ",
                   types[0][0].dtype, "; it must be ", def.dtypes, ".");
  }
  return types;
}

OpInfo ForwardOf(const OpInfo& grad) {
  const OpDef& forward = *grad.def().forward;
  const Arguments& inputs = grad.input_arguments();
  return {forward, grad.attrs(), {inputs.begin(), inputs.begin() + forward.inputs.size()}};
}

std::vector<size_t> OutputCounts(const OpInfo& op, size_t total) {
  const std::vector<SlotDef>& slots = op.def().outputs;
  const auto list = std::ranges::find_if(slots, [](const SlotDef& s) { return s.Is(kDuplicable); });
  const bool fits = list == slots.end() ? total == slots.size() : total + 1 >= slots.size();
  OPGRAD_REQUIRE(fits, "its record has ", slots.size(),
                 " outputs, but its shape rule or body gave ", total, ".");
  std::vector<size_t> counts(slots.size(), 1);
  if (list != slots.end()) counts[list - slots.begin()] = total + 1 - slots.size();
  return counts;
}

}  // namespace opgrad
