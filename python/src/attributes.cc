#include <algorithm>

#include "opgrad/python/src/apply.h"
#include "opgrad/python/src/arrays.h"

namespace opgrad::python {
namespace {

Attribute ToElement(nb::handle value) {
  if (const nb::object number = AsNumber(value); number.is_valid()) {
    if (PyBool_Check(number.ptr())) return nb::cast<bool>(number);
    if (PyFloat_Check(number.ptr())) return nb::cast<double>(number);
    return ToInteger(number);
  }
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string_view>(value);
  OPGRAD_REQUIRE(
      value.is_type() || nb::isinstance(value, ToNumpy(DType::kBool).type().attr("__base__")),
      "it cannot be ", KindOf(value), ".");
  return ToDType(value);
}

Attribute ToList(nb::handle values) {
  std::vector<Attribute> elements;
  for (nb::handle value : values) elements.push_back(ToElement(value));
  if (elements.empty()) return std::vector<int64_t>();
  const auto is_float = [](const Attribute& one) { return one.type() == AttrType::kFloat; };
  const AttrType type =
      std::ranges::any_of(elements, is_float) ? AttrType::kFloat : elements[0].type();
  Attribute::Values list{ListOf(type.element)};
  for (const Attribute& element : elements) {
    const Attribute::Values one = element.As(type).values();
    list.ints.insert(list.ints.end(), one.ints.begin(), one.ints.end());
    list.floats.insert(list.floats.end(), one.floats.begin(), one.floats.end());
    list.strings.insert(list.strings.end(), one.strings.begin(), one.strings.end());
  }
  return Attribute(std::move(list));
}

nb::object FromElement(const Attribute::Values& values, size_t index) {
  switch (values.type.element) {
    case AttrType::kBool:
      return nb::bool_(values.ints[index] != 0);
    case AttrType::kInt:
      return nb::int_(values.ints[index]);
    case AttrType::kFloat:
      return nb::float_(values.floats[index]);
    case AttrType::kString:
      return nb::cast(values.strings[index]);
    case AttrType::kDType:
      return nb::cast(ToString(static_cast<DType>(values.ints[index])));
    case AttrType::kTensor:
      break;
  }
  return ToNumpy(values.tensor->Clone());
}

}  // namespace

Attribute ToAttribute(nb::handle value, const AttrDef* def) {
  if (def != nullptr && def->type == AttrType::kTensor) return BorrowArray(value).tensor;
  if (IsList(value)) return ToList(value);
  if (!value.is_type() && IsArray(value)) {
    return ToAttribute(ToNumpy(BorrowArray(value).tensor).attr("tolist")());
  }
  return ToElement(value);
}

Attrs ToAttrs(const OpDef& def, const nb::dict& values) {
  Attrs attrs;
  for (const auto& [key, value] : values) {
    const std::string name = nb::str(key).c_str();
    try {
      if (!value.is_none()) attrs.Set(name, ToAttribute(value, def.FindAttr(name)));
    } catch (const Error&) {
      RethrowAt(StrCat("the attribute ", Quoted(name)));
    }
  }
  return attrs;
}

nb::object FromAttribute(const Attribute& attribute) {
  if (!attribute.type().list) return FromElement(attribute.values(), 0);
  nb::list list;
  for (size_t i = 0; i < attribute.size(); ++i) list.append(FromElement(attribute.values(), i));
  return nb::tuple(list);
}

}  // namespace opgrad::python
