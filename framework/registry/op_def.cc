#include "opgrad/framework/registry/op_def.h"

#include <algorithm>
#include <cmath>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

template <typename Named>
int IndexOf(const std::vector<Named>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Named::name);
  return found == items.end() ? -1 : static_cast<int>(found - items.begin());
}

void CheckRange(const Interval& range, double value) {
  if (value >= range.low && value <= range.high) return;
  if (std::isinf(range.high)) Fail(value, " is out of range; it must be at least ", range.low, ".");
  Fail(value, " is out of range; it must be from ", range.low, " to ", range.high, ".");
}

}  // namespace

int OpDef::InputIndex(std::string_view name) const { return IndexOf(inputs, name); }
int OpDef::OutputIndex(std::string_view name) const { return IndexOf(outputs, name); }

const AttrDef* OpDef::FindAttr(std::string_view name) const {
  const int index = IndexOf(attrs, name);
  return index < 0 ? nullptr : &attrs[index];
}

Attribute CheckAttribute(const AttrDef& def, const Attribute& value) try {
  const Attribute typed = value.As(def.type);
  if (def.range) {
    for (int64_t item : typed.values().ints) CheckRange(*def.range, static_cast<double>(item));
    for (double item : typed.values().floats) CheckRange(*def.range, item);
  }
  for (const std::string& item : typed.values().strings) {
    OPGRAD_REQUIRE(def.choices.empty() || std::ranges::count(def.choices, item) > 0, Quoted(item),
                   " is not a choice.", Suggest(item, def.choices));
  }
  return typed;
} catch (...) {
  RethrowAt(StrCat("attribute ", Quoted(def.name)));
}

}  // namespace opgrad
