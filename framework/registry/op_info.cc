#include "opgrad/framework/registry/op_info.h"

namespace opgrad {

OpInfo::OpInfo(const OpDef& def, Attrs attrs, Arguments inputs, Arguments outputs)
    : def_(&def),
      attrs_(std::move(attrs)),
      inputs_(std::move(inputs)),
      outputs_(std::move(outputs)) {}
OpInfo::OpInfo(const OpInfo&) = default;
OpInfo::~OpInfo() = default;

OpInfo OpInfo::WithOutputs(const std::vector<std::vector<TensorType>>& types) const {
  Arguments outputs(types.size());
  for (size_t slot = 0; slot < types.size(); ++slot) {
    for (const TensorType& type : types[slot]) outputs[slot].push_back({.type = type});
  }
  return {*def_, attrs_, inputs_, std::move(outputs)};
}

DType OpInfo::dtype() const {
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    if (def_->inputs[slot].dtypes.empty() && !inputs_[slot].empty()) {
      return inputs_[slot][0].type.dtype;
    }
  }
  for (const std::vector<Argument>& slot : outputs_) {
    if (!slot.empty()) return slot[0].type.dtype;
  }
  Fail("no input gives the op a dtype, so its shape rule must return a TensorType.");
}

OpInfo::Position OpInfo::Find(std::string_view slot) const {
  if (const int index = def_->InputIndex(slot); index >= 0) return {false, index};
  if (const int index = def_->OutputIndex(slot); index >= 0) {
    OPGRAD_REQUIRE(!outputs_.empty(), "the output ", slot, " does not exist yet.");
    return {true, index};
  }
  std::vector<std::string> names = NamesOf(def_->inputs);
  for (const SlotDef& output : def_->outputs) names.push_back(output.name);
  Fail(def_->type, " has no slot ", Quoted(slot), ".", Suggest(slot, names));
}

int OpInfo::Count(std::string_view slot) const {
  const Position at = Find(slot);
  return static_cast<int>((at.output ? outputs_ : inputs_)[at.slot].size());
}

const Argument& OpInfo::argument(std::string_view slot, int index) const {
  const Position at = Find(slot);
  const std::vector<Argument>& list = (at.output ? outputs_ : inputs_)[at.slot];
  OPGRAD_REQUIRE(index >= 0 && index < list.size(), "the slot ", slot, " holds ", list.size(),
                 " variables, so it has none at index ", index, ".");
  return list[index];
}

const TensorType& OpInfo::type(std::string_view slot, int index) const {
  return argument(slot, index).type;
}

const Tensor* OpInfo::StaticValue(std::string_view slot, int index) const {
  const Position at = Find(slot);
  OPGRAD_REQUIRE(!at.output && def_->inputs[at.slot].Is(kStatic), "the slot ", slot,
                 " is not marked kStatic, so its value is not known at planning.");
  return argument(slot, index).value.get();
}

std::string OpInfo::Describe(std::string_view slot, int index) const {
  const Argument& variable = argument(slot, index);
  return StrCat(slot, variable.name.empty() ? "" : " " + Quoted(variable.name), " is ",
                variable.type.shape);
}

bool OpInfo::Given(std::string_view name) const {
  OPGRAD_REQUIRE(def_->FindAttr(name) != nullptr, def_->type, " has no attribute ", Quoted(name),
                 ".", Suggest(name, NamesOf(def_->attrs)));
  return attrs_.Find(name) != nullptr || SizesSlot(name) >= 0;
}

const Attribute& OpInfo::Attr(std::string_view name) const {
  if (const Attribute* given = attrs_.Find(name)) return *given;
  OPGRAD_REQUIRE(!Given(name), "the attribute ", Quoted(name), " was given as variables.");
  const std::optional<Attribute>& fallback = def_->FindAttr(name)->default_value;
  OPGRAD_REQUIRE(fallback, "the attribute ", Quoted(name), " is missing.");
  return *fallback;
}

const Attribute::Values& OpInfo::Typed(std::string_view name, AttrType type) const {
  const Attribute& attribute = Attr(name);
  OPGRAD_REQUIRE(attribute.type() == type, "the attribute ", Quoted(name), " has type ",
                 attribute.type(), " but is read as ", type, ".");
  return attribute.values();
}

bool OpInfo::Bool(std::string_view name) const { return Typed(name, AttrType::kBool).ints[0] != 0; }
int64_t OpInfo::Int(std::string_view name) const { return Typed(name, AttrType::kInt).ints[0]; }
double OpInfo::Float(std::string_view name) const {
  return Typed(name, AttrType::kFloat).floats[0];
}

const std::string& OpInfo::String(std::string_view name) const {
  return Typed(name, AttrType::kString).strings[0];
}

DType OpInfo::DTypeAttr(std::string_view name) const {
  return static_cast<DType>(Typed(name, AttrType::kDType).ints[0]);
}

const Tensor& OpInfo::TensorAttr(std::string_view name) const {
  return *Typed(name, AttrType::kTensor).tensor;
}

const std::vector<double>& OpInfo::Floats(std::string_view name) const {
  return Typed(name, ListOf(AttrType::kFloat)).floats;
}

int OpInfo::SizesSlot(std::string_view name) const {
  for (int slot = 0; slot < inputs_.size(); ++slot) {
    if (def_->inputs[slot].sizes_attr == name && !inputs_[slot].empty()) return slot;
  }
  return -1;
}

std::vector<std::optional<int64_t>> OpInfo::PartialInts(std::string_view name) const {
  const int slot = SizesSlot(name);
  if (slot < 0) {
    const std::vector<int64_t>& values = Typed(name, ListOf(AttrType::kInt)).ints;
    return {values.begin(), values.end()};
  }
  std::vector<std::optional<int64_t>> entries;
  for (int i = 0; i < inputs_[slot].size(); ++i) {
    const Argument& part = inputs_[slot][i];
    const Shape& shape = part.type.shape;
    constexpr int64_t kLongest = 1 << 20;
    OPGRAD_REQUIRE(shape.rank() <= 1 && shape.known() && shape.count() <= kLongest,
                   Describe(def_->inputs[slot].name, i),
                   "; it must be a scalar, or a short vector of known length.");
    if (part.value) {
      for (int64_t value : part.value->ToVector<int64_t>()) entries.emplace_back(value);
    } else {
      entries.resize(entries.size() + shape.count());
    }
  }
  return entries;
}

std::vector<int64_t> OpInfo::Ints(std::string_view name) const {
  std::vector<int64_t> values;
  for (const std::optional<int64_t>& entry : PartialInts(name)) {
    OPGRAD_REQUIRE(entry, "an entry of ", Quoted(name), " is not known until the program runs.");
    values.push_back(*entry);
  }
  return values;
}

Shape OpInfo::ShapeAttr(std::string_view name) const {
  Shape shape;
  for (const std::optional<int64_t>& entry : PartialInts(name)) {
    OPGRAD_REQUIRE(entry.value_or(0) >= 0, Quoted(name), " holds the negative size ", *entry, ".");
    shape.push_back(entry.value_or(kUnknown));
  }
  return shape;
}

}  // namespace opgrad
