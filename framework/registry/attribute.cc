#include "opgrad/framework/registry/attribute.h"

#include <algorithm>
#include <bit>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

uint64_t Bits(double value) { return std::bit_cast<uint64_t>(value); }

template <typename T>
void Append(std::vector<T>& to, const std::vector<T>& from) {
  to.insert(to.end(), from.begin(), from.end());
}

// A list that mixes types keeps them all, and As() refuses it: static initialisers must not throw.
Attribute::Values Concatenate(std::initializer_list<Attribute> items) {
  const bool has_float =
      std::ranges::count(items, AttrType(AttrType::kFloat), &Attribute::type) > 0;
  Attribute::Values list;
  for (const Attribute& item : items) {
    const Attribute next =
        has_float && item.type() == AttrType::kInt ? item.As(AttrType::kFloat) : item;
    const bool fits =
        !next.type().list && (&item == items.begin() || next.type().element == list.type.element);
    if (!fits) return {.type = ListOf(AttrType::kTensor)};
    list.type = ListOf(next.type().element);
    Append(list.ints, next.values().ints);
    Append(list.floats, next.values().floats);
    Append(list.strings, next.values().strings);
  }
  return list;
}

}  // namespace

Attribute::Attribute(Values values) : values_(std::make_shared<Values>(std::move(values))) {}
Attribute::Attribute(AttrType::Element element, int64_t value)
    : Attribute(Values{.type = element, .ints = {value}}) {}
Attribute::Attribute(double value)
    : Attribute(Values{.type = AttrType::kFloat, .floats = {value}}) {}
Attribute::Attribute(const char* value) : Attribute(std::string(value)) {}
Attribute::Attribute(std::string_view value) : Attribute(std::string(value)) {}
Attribute::Attribute(const std::string& value)
    : Attribute(Values{.type = AttrType::kString, .strings = {value}}) {}
Attribute::Attribute(DType value) : Attribute(AttrType::kDType, static_cast<int64_t>(value)) {}
Attribute::Attribute(const Tensor& value)
    : Attribute(
          Values{.type = AttrType::kTensor, .tensor = std::make_shared<Tensor>(value.Clone())}) {}
Attribute::Attribute(const Shape& values) : Attribute(values.vector()) {}
Attribute::Attribute(const std::vector<int64_t>& values) : Attribute(Values{.ints = values}) {}
Attribute::Attribute(const std::vector<double>& values)
    : Attribute(Values{.type = ListOf(AttrType::kFloat), .floats = values}) {}
Attribute::Attribute(std::initializer_list<Attribute> values) : Attribute(Concatenate(values)) {}
Attribute::Attribute(const Attribute&) = default;
Attribute& Attribute::operator=(const Attribute&) = default;
Attribute::~Attribute() = default;

size_t Attribute::size() const {
  return values_->ints.size() + values_->floats.size() + values_->strings.size();
}

Attribute Attribute::As(AttrType type) const {
  const AttrType given = values_->type;
  OPGRAD_REQUIRE(given != ListOf(AttrType::kTensor),
                 "a list must hold bools, numbers, strings or dtypes, all of one kind.");
  if (given == type) return *this;
  const AttrType::Element from = given.element, to = type.element;
  Values result = *values_;
  result.type = type;
  if (from == AttrType::kInt && to == AttrType::kFloat) {
    result.floats.assign(result.ints.begin(), result.ints.end());
    result.ints.clear();
  } else if (from == AttrType::kString && to == AttrType::kDType) {
    for (const std::string& name : result.strings) {
      result.ints.push_back(static_cast<int64_t>(ParseDType(name)));
    }
    result.strings.clear();
  } else if (from != to && !(given.list && size() == 0)) {
    result.type = given;
  }
  OPGRAD_REQUIRE(result.type == type && (type.list || !given.list), "its type is ", type,
                 ", but it was given the ", given, " ", *this, ".");
  return Attribute(std::move(result));
}

bool Attribute::operator==(const Attribute& other) const {
  const Values &a = *values_, &b = *other.values_;
  return a.type == b.type && a.ints == b.ints && a.strings == b.strings &&
         std::ranges::equal(a.floats, b.floats, {}, Bits, Bits) &&
         (a.tensor == b.tensor || Identical(*a.tensor, *b.tensor));
}

size_t Attribute::Hash() const {
  size_t hash = 0;
  const auto mix = [&](size_t value) { hash = hash * 1000003 + value; };
  const std::hash<std::string_view> hash_text;
  for (int64_t value : values_->ints) mix(value);
  for (double value : values_->floats) mix(Bits(value));
  for (const std::string& value : values_->strings) mix(hash_text(value));
  if (const auto& tensor = values_->tensor) {
    mix(hash_text({static_cast<const char*>(tensor->raw_data()), size_t(tensor->bytes())}));
  }
  return hash;
}

Attrs::Attrs() = default;
Attrs::Attrs(const Attrs&) = default;
Attrs::Attrs(Attrs&&) noexcept = default;
Attrs::~Attrs() = default;

Attrs::Attrs(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) Set(entry.name, entry.value);
}

Attrs& Attrs::operator=(Attrs other) noexcept {
  entries_.swap(other.entries_);
  return *this;
}

const Attribute* Attrs::Find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &NamedAttribute::name);
  return found == entries_.end() ? nullptr : &found->value;
}

Attrs& Attrs::Set(std::string_view name, const Attribute& value) {
  const auto at = std::ranges::lower_bound(entries_, name, std::less{}, &NamedAttribute::name);
  if (at != entries_.end() && at->name == name) {
    at->value = value;
  } else {
    entries_.insert(at, {std::string(name), value});
  }
  return *this;
}

bool Attrs::operator==(const Attrs& other) const = default;

std::string ToString(AttrType type) {
  constexpr const char* kNames[] = {"bool", "int", "float", "string", "dtype", "tensor"};
  return StrCat(kNames[type.element], type.list ? " list" : "");
}

template <std::same_as<Attribute> T>
std::string ToString(const T& attribute) {
  const Attribute::Values& values = attribute.values();
  if (values.tensor) return ToString(*values.tensor);
  std::vector<std::string> items;
  for (int64_t value : values.ints) {
    items.push_back(values.type.element == AttrType::kBool    ? (value != 0 ? "true" : "false")
                    : values.type.element == AttrType::kDType ? ToString(static_cast<DType>(value))
                                                              : StrCat(value));
  }
  for (double value : values.floats) items.push_back(ToString(value));
  for (const std::string& value : values.strings) items.push_back(Quoted(value));
  return values.type.list ? StrCat("[", Join(items), "]") : items[0];
}
template std::string ToString(const Attribute&);

}  // namespace opgrad
