// Nodes of custom domains. Inputs fill the operator's slots in order, and attributes go by name.

#include <algorithm>

#include "opgrad/framework/registry/registry.h"
#include "opgrad/tools/onnx/import/importer.h"

namespace opgrad::onnx {
namespace {

// ONNX has no bools, and names a dtype by its number.
Attribute FromIntegers(const NodeAttr& attr, const AttrDef* wanted) {
  Attribute::Values values{{AttrType::kInt, attr.kind == NodeAttr::kInts}, attr.ints};
  const AttrType::Element element = wanted != nullptr ? wanted->type.element : AttrType::kInt;
  if (element == AttrType::kBool || element == AttrType::kDType) values.type.element = element;
  for (int64_t& value : values.ints) {
    if (element == AttrType::kBool) value = value != 0 ? 1 : 0;
    if (element == AttrType::kDType) value = static_cast<int>(Carrier(static_cast<Element>(value)));
  }
  return Attribute(values);
}

Attribute ToAttribute(std::string_view name, const NodeAttr& attr, const OpDef& def) {
  switch (attr.kind) {
    case NodeAttr::kInt:
    case NodeAttr::kInts:
      return FromIntegers(attr, def.FindAttr(name));
    case NodeAttr::kFloat:
      return attr.floats[0];
    case NodeAttr::kFloats:
      return attr.floats;
    case NodeAttr::kString:
      return attr.strings[0];
    case NodeAttr::kStrings:
      return Attribute(
          Attribute::Values{.type = ListOf(AttrType::kString), .strings = attr.strings});
    case NodeAttr::kTensor:
      return attr.arrays[0].values;
    default:
      Fail("the attribute ", Quoted(name), " has a type that no operator takes.");
  }
}

}  // namespace

Values ApplyRegistered(const Call& call) {
  const OpDef& def = GetOp(call.node().type);
  Attrs attrs;
  for (const auto& [name, attr] : call.attrs()) attrs.Set(name, ToAttribute(name, *attr, def));

  // The first list takes the inputs that the required slots after it leave over.
  std::vector<Operands> slots;
  const int64_t given = std::ssize(call.inputs());
  for (int64_t next = 0; next < given;) {
    OPGRAD_REQUIRE(slots.size() < def.inputs.size(), "it has ", given, " inputs, but ", def.type,
                   " takes ", next, ".");
    const auto slot = def.inputs.begin() + std::ssize(slots);
    const int64_t later = std::count_if(slot + 1, def.inputs.end(),
                                        [](const SlotDef& other) { return !other.Is(kOptional); });
    const int64_t end = slot->Is(kDuplicable) ? std::max(next + 1, given - later) : next + 1;
    Vars vars;
    for (; next < end; ++next) {
      if (call.Has(next)) vars.push_back(call[next]);
    }
    slots.emplace_back(vars);
  }
  const Vars outputs = ApplyAll(call.program(), def.type, slots, attrs);
  return {outputs.begin(), outputs.end()};
}

}  // namespace opgrad::onnx
