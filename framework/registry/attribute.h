#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/tensor.h"

namespace opgrad {

struct AttrType {
  enum Element : uint8_t { kBool, kInt, kFloat, kString, kDType, kTensor };

  constexpr AttrType(Element element, bool list = false) : element(element), list(list) {}
  bool operator==(const AttrType&) const = default;

  Element element;
  bool list;
};

constexpr AttrType ListOf(AttrType::Element element) { return {element, true}; }

// A bool, a 64-bit integer, a double, a string or a dtype; a list of one of these; or a tensor.
class Attribute {
 public:
  // Values of every type, of which `type` says which are in use. Bools and dtypes are integers.
  struct Values {
    AttrType type = ListOf(AttrType::kInt);
    std::vector<int64_t> ints;
    std::vector<double> floats;
    std::vector<std::string> strings;
    std::shared_ptr<const Tensor> tensor;
  };

  template <std::integral T>
  Attribute(T value)
      : Attribute(std::same_as<T, bool> ? AttrType::kBool : AttrType::kInt,
                  static_cast<int64_t>(value)) {}
  Attribute(double value);
  Attribute(const char* value);
  Attribute(std::string_view value);
  Attribute(const std::string& value);
  Attribute(DType value);
  Attribute(const Tensor& value);  // Copies the elements.
  Attribute(const Shape& values);
  Attribute(const std::vector<int64_t>& values);
  Attribute(const std::vector<double>& values);
  Attribute(std::initializer_list<Attribute> values);
  explicit Attribute(Values values);

  // Out of line, which keeps operator files quick to compile.
  Attribute(const Attribute& other);
  Attribute& operator=(const Attribute& other);
  ~Attribute();

  AttrType type() const { return values_->type; }
  const Values& values() const { return *values_; }
  size_t size() const;

  // This value as a `type`, if it has a natural reading as one: an integer as a double, a name as a
  // dtype, a value as a list of one, an empty list as any list. Otherwise an Error.
  Attribute As(AttrType type) const;

  // Compares bits, so NaN equals itself and 0 differs from -0.
  bool operator==(const Attribute& other) const;
  size_t Hash() const;

 private:
  Attribute(AttrType::Element element, int64_t value);

  std::shared_ptr<const Values> values_;
};

struct NamedAttribute {
  std::string name;
  Attribute value;

  bool operator==(const NamedAttribute&) const = default;
};

// Attributes by name, as in {{"axis", 1}, {"shape", {2, 3}}}.
class Attrs {
 public:
  struct Entry {
    std::string_view name;
    Attribute value;
  };

  Attrs();
  Attrs(std::initializer_list<Entry> entries);
  Attrs(const Attrs& other);
  Attrs(Attrs&& other) noexcept;
  Attrs& operator=(Attrs other) noexcept;
  ~Attrs();

  // Null if there is none of that name.
  const Attribute* Find(std::string_view name) const;
  Attrs& Set(std::string_view name, const Attribute& value);

  // In order of name.
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool empty() const { return entries_.empty(); }

  bool operator==(const Attrs& other) const;

 private:
  std::vector<NamedAttribute> entries_;
};

std::string ToString(AttrType type);  // "int list"

template <std::same_as<Attribute> T>  // Not by conversion: nearly everything converts.
std::string ToString(const T& attribute);

}  // namespace opgrad
