#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/location.h"
#include "opgrad/framework/core/random.h"
#include "opgrad/framework/core/window.h"
#include "opgrad/framework/registry/attribute.h"
#include "opgrad/framework/registry/op_case.h"

namespace opgrad {

class GradContext;
class OpContext;
class OpInfo;
class Var;

// Appended to a slot's or a variable's name to name its gradient.
inline constexpr std::string_view kGradSuffix = "@GRAD";

// Appended to an operator's type to name the operator that computes its gradients.
inline constexpr std::string_view kGradOpSuffix = "_grad";

// What a slot is for. Combine with |.
enum SlotFlags : unsigned {
  kPlainSlot = 0,
  kDuplicable = 1 << 0,     // Holds a list of variables.
  kOptional = 1 << 1,       // May be empty.
  kIntermediate = 1 << 2,   // An output kept only for the operator's own grad op.
  kNoGradient = 1 << 3,     // An input that gets no gradient.
  kNotInGradient = 1 << 4,  // The grad op does not read this value, so it can be freed early.
  kShapeOnly = 1 << 5,      // Only the input's shape and dtype are read.
  kStatic = 1 << 6,         // The input's value is needed at planning: a size, an axis, a bound.
};

constexpr SlotFlags operator|(SlotFlags a, SlotFlags b) { return SlotFlags(+a | +b); }

struct SlotDef {
  bool Is(SlotFlags any) const { return (flags & any) != 0; }

  std::string name;
  SlotFlags flags = kPlainSlot;
  DTypes dtypes;                   // An input's own dtypes. If empty, it has the op's dtype.
  std::string sizes_attr;          // The integer attribute that this static slot can stand in for.
  std::optional<Interval> domain;  // Where the checks draw its values from.
};

struct AttrDef {
  std::string name;
  AttrType type;
  std::string doc;
  std::optional<Attribute> default_value;
  bool required = false;
  std::optional<Interval> range;  // Both ends included.
  std::vector<std::string> choices;
};

// The results of these three are flat: every variable of every slot, in order.
using ShapeRule = std::function<std::vector<TensorType>(const OpInfo&)>;
using Body = std::function<std::vector<Var>(const OpContext&)>;
using GradientRule = std::function<std::vector<Var>(const GradContext&)>;

// Everything that opgrad knows about an operator, but for its kernels. OpBuilder explains each
// part.
struct OpDef {
  // The index of a slot, or -1.
  int InputIndex(std::string_view name) const;
  int OutputIndex(std::string_view name) const;
  const AttrDef* FindAttr(std::string_view name) const;

  std::string type;
  std::string doc;
  Location location;
  std::vector<SlotDef> inputs;
  std::vector<SlotDef> outputs;
  std::vector<AttrDef> attrs;
  DTypes dtypes;

  ShapeRule shape_rule;
  Body body;
  GradientRule gradient;
  Body rewrite;
  std::vector<Window> (*windows)(const OpInfo&) = nullptr;
  Shape (*sums_to)(const OpInfo&) = nullptr;
  std::vector<std::string> images;
  Attrs (*channels_last)(const OpInfo&, bool arriving) = nullptr;
  const OpDef* forward = nullptr;  // Of a `_grad` operator.

  bool not_differentiable = false;
  bool elementwise = false;
  bool broadcasts = false;
  bool view = false;
  bool impure = false;
  bool random = false;

  struct InPlace {
    std::string output;
    std::string input;
  };
  std::vector<InPlace> in_place;

  std::vector<OpCase> examples;
  std::vector<OpCase> samples;
  std::vector<OpCase> invalid;
  std::function<OpCase(RandomKey)> generator;
  std::optional<double> tolerance;
};

// The names of slots or attributes, for Suggest.
template <typename Named>
std::vector<std::string> NamesOf(const std::vector<Named>& items) {
  std::vector<std::string> names;
  for (const Named& item : items) names.push_back(item.name);
  return names;
}

// `value` as the attribute's type. A value of another type or out of range is an Error.
Attribute CheckAttribute(const AttrDef& def, const Attribute& value);

}  // namespace opgrad
