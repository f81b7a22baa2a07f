// Appends the steps of a CompositeBody for one use of its operator.

#include <algorithm>
#include <map>
#include <ranges>

#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/composite_body.h"
#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/graph/op_context.h"

namespace opgrad {
namespace {

// What a name in a body stands for: a variable, or a number that is known now.
struct Value {
  static Value Of(const Literal& number) { return {.number = number.ToTensor(), .adapts = true}; }
  static Value Of(const Size& size) {
    return size.known() ? Of(Literal(size.value())) : Value{.var = size.var(), .adapts = true};
  }

  DType dtype() const { return var ? var.dtype() : number.dtype(); }

  Var var;
  Tensor number;
  bool adapts = false;  // It takes the dtype of the variables beside it.
};

using Values = std::vector<Value>;

Values NumbersOf(const Attribute& attribute) {
  const Attribute::Values& held = attribute.values();
  if (held.tensor) return {Value::Of(*held.tensor)};
  OPGRAD_REQUIRE(held.type.element <= AttrType::kFloat, "it reads an attribute of type ", held.type,
                 " as a number.");
  Values numbers;
  for (double real : held.floats) numbers.push_back(Value::Of(Literal(real)));
  for (int64_t whole : held.ints) {
    const bool is_bool = held.type.element == AttrType::kBool;
    numbers.push_back(Value::Of(is_bool ? Literal(whole != 0) : Literal(whole)));
  }
  return numbers;
}

Attribute ToAttribute(const Values& numbers, AttrType type) {
  const bool list = type.list || numbers.size() != 1;
  Attribute::Values held{
      {type.element == AttrType::kBool ? AttrType::kBool : AttrType::kInt, list}};
  for (const Value& value : numbers) {
    OPGRAD_REQUIRE(!value.var, "it needs a value that is known before the program runs.");
    if (IsFloat(value.dtype())) held.type.element = AttrType::kFloat;
    held.ints.push_back(value.number.item<int64_t>());
    held.floats.push_back(value.number.item());
  }
  held.type.element == AttrType::kFloat ? held.ints.clear() : held.floats.clear();
  return Attribute(std::move(held));
}

template <typename T>
std::optional<T> Calculate(std::string_view type, const T& a, const T& b) {
  if (type == builtin::kAdd) return a + b;
  if (type == builtin::kSubtract) return a - b;
  if (type == builtin::kMultiply) return a * b;
  if (type == builtin::kNegative) return -a;
  if (type == (std::same_as<T, Size> ? builtin::kFloorDivide : builtin::kDivide)) return a / b;
  return {};
}

// Sizes that are known stay known, so that shapes and attributes can be made of them.
std::optional<Value> Fold(const OpDef& def, const Attrs& attrs, const std::vector<Values>& inputs) {
  const auto is_single = [](const Values& slot) { return slot.size() == 1; };
  if (CompositeBodyOf(def) != nullptr || inputs.empty() ||
      !std::ranges::all_of(inputs, is_single)) {
    return {};
  }
  const Value &a = inputs.front()[0], &b = inputs.back()[0];
  if (def.type == builtin::kSizeOf && a.var) {
    const Attribute* axis = attrs.Find("axis");
    return Value::Of(a.var.size(axis != nullptr ? axis->As(AttrType::kInt).values().ints[0] : 0));
  }
  if (a.var || b.var || a.number.rank() > 0 || b.number.rank() > 0) return {};
  if (a.dtype() == DType::kInt64 && b.dtype() == DType::kInt64) {
    const auto size = Calculate<Size>(def.type, a.number.item<int64_t>(), b.number.item<int64_t>());
    if (size) return Value::Of(*size);
  }
  const std::optional<double> real = Calculate(def.type, a.number.item(), b.number.item());
  return real ? Value::Of(Literal(*real)) : std::optional<Value>();
}

class Expansion {
 public:
  explicit Expansion(const OpContext& op) : op_(op) {
    for (const SlotDef& slot : op.def().inputs) {
      Values& values = names_[slot.name];
      for (const Var& var : op.Inputs(slot.name)) {
        values.push_back({var});
        if (!float_dtype_ && IsFloat(var.dtype())) float_dtype_ = var.dtype();
      }
    }
  }

  void Append(const CompositeBody::Step& step) {
    const CallSite site(op_.program(), step.at);
    const OpDef& def = *step.def;
    Graph& graph = op_.program().graph();
    std::vector<Values> inputs;
    Attrs attrs = step.attrs;
    SlotVars ids;
    bool adapts = false;
    try {
      for (const CompositeBody::Arguments& slot : step.inputs) inputs.push_back(Read(slot));
      for (const auto& [attr, given] : step.attr_arguments)
        SetAttr(def, *attr, given, attrs, inputs);
      if (step.needs_key) inputs[def.InputIndex(builtin::kKeySlot)] = {{NextKey()}};
      if (const auto folded = Fold(def, attrs, inputs)) return Write(step.outputs[0], {*folded});
      adapts = ResultAdapts(def, inputs);
      ids = ToVars(def, inputs, adapts);
    } catch (...) {
      RethrowAt(graph.NextPlace(def.type));
    }
    const SlotVars outputs = graph.AddOp(def, attrs, ids).outputs;
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      Values results;
      for (VarId id : outputs[slot]) results.push_back({.var = graph.Handle(id), .adapts = adapts});
      Write(step.outputs[slot], results);
    }
  }

  Vars Outputs() const {
    Vars outputs;
    for (const SlotDef& slot : op_.def().outputs) {
      const Values& values = names_.at(slot.name);
      OPGRAD_REQUIRE(values.size() == 1 || slot.Is(kDuplicable), "its body writes ", values.size(),
                     " variables to the output ", slot.name, ", which is not duplicable.");
      for (const Value& value : values) {
        outputs.push_back(ToVar(value, IsFloat(value.dtype()) ? float_dtype() : value.dtype()));
      }
    }
    return outputs;
  }

 private:
  DType float_dtype() const { return float_dtype_.value_or(DType::kFloat32); }

  // Null for an optional attribute that is absent.
  const Attribute* FindAttr(const AttrDef& attr) const {
    return op_.Given(attr.name) || attr.default_value ? &op_.Attr(attr.name) : nullptr;
  }

  Values Read(const CompositeBody::Argument& argument) const {
    if (argument.number.defined()) return {Value::Of(argument.number)};
    Values values;
    if (const AttrDef* attr = op_.def().FindAttr(argument.name); attr == nullptr) {
      values = names_.at(argument.name);
    } else if (const Attribute* value = FindAttr(*attr)) {
      values = NumbersOf(*value);
    }
    if (!argument.index) return values;
    const int64_t count = std::ssize(values), index = *argument.index;
    OPGRAD_REQUIRE(index >= -count && index < count, "it reads entry ", index, " of ",
                   Quoted(argument.name), ", which has ", count, ".");
    return {values[index < 0 ? index + count : index]};
  }

  Values Read(const CompositeBody::Arguments& arguments) const {
    Values all;
    for (const auto& argument : arguments) {
      const Values more = Read(argument);
      // A list that is passed on twice doubles with each level.
      OPGRAD_REQUIRE(all.size() + more.size() <= kMaxListInBody, "it makes a list of more than ",
                     kMaxListInBody, " entries.");
      all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }

  // One name takes a whole list.
  void Write(const std::vector<std::string>& names, const Values& values) {
    if (names.size() == 1) names_[names[0]] = values;
    if (names.size() <= 1) return;
    OPGRAD_REQUIRE(names.size() == values.size(), "its body names ", names.size(), " results, ",
                   Join(names), ", where there are ", values.size(), ".");
    for (size_t i = 0; i < names.size(); ++i) names_[names[i]] = {values[i]};
  }

  void SetAttr(const OpDef& def, const AttrDef& attr, const CompositeBody::Arguments& given,
               Attrs& attrs, std::vector<Values>& inputs) const try {
    const AttrDef* own = op_.def().FindAttr(given[0].name);
    if (own != nullptr && given.size() == 1 && !given[0].index) {
      if (const Attribute* value = FindAttr(*own)) attrs.Set(attr.name, *value);
      return;
    }
    const Values values = Read(given);
    const auto sizes = std::ranges::find(def.inputs, attr.name, &SlotDef::sizes_attr);
    if (attr.type == AttrType::kDType) {
      OPGRAD_REQUIRE(!values.empty(), "it takes the dtype of an input that is absent.");
      const bool floats = values[0].adapts && IsFloat(values[0].dtype());
      attrs.Set(attr.name, floats ? float_dtype() : values[0].dtype());
    } else if (sizes != def.inputs.end() &&
               std::ranges::any_of(values, [](const Value& value) { return bool(value.var); })) {
      inputs[sizes - def.inputs.begin()] = values;
    } else {
      attrs.Set(attr.name, ToAttribute(values, attr.type));
    }
  } catch (...) {
    RethrowAt(StrCat("attribute ", Quoted(attr.name)));
  }

  // The odd factor keeps these keys apart from those that a composite inside this one derives.
  Var NextKey() { return op_.Input(builtin::kKeySlot) * int64_t{0x2545F4914F6CDD1D} + ++keys_; }

  static bool ResultAdapts(const OpDef& def, const std::vector<Values>& inputs) {
    const auto names_dtype = [](const AttrDef& attr) { return attr.type == AttrType::kDType; };
    return std::ranges::none_of(def.attrs, names_dtype) &&
           std::ranges::all_of(inputs | std::views::join, &Value::adapts);
  }

  // Among themselves, values that adapt keep all their digits.
  DType SharedDType(const OpDef& def, const std::vector<Values>& inputs, bool adapts) const {
    DType widest = DType::kBool;
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      if (!def.inputs[slot].dtypes.empty()) continue;
      for (const Value& value : inputs[slot]) {
        if (!value.adapts) return value.dtype();
        if (!IsFloat(widest) && value.dtype() != DType::kBool) widest = value.dtype();
      }
    }
    if (!IsFloat(widest) && def.dtypes.contains(widest)) return widest;
    return adapts && def.dtypes.contains(DType::kFloat64) ? DType::kFloat64 : float_dtype();
  }

  SlotVars ToVars(const OpDef& def, const std::vector<Values>& inputs, bool adapts) const {
    const DType shared = SharedDType(def, inputs, adapts);
    SlotVars ids(inputs.size());
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      const DTypes own = def.inputs[slot].dtypes;
      for (const Value& value : inputs[slot]) {
        DType dtype = own.empty() ? shared : value.dtype();
        if (!own.empty() && !own.contains(dtype) && own.contains(shared)) dtype = shared;
        ids[slot].push_back(ToVar(value, dtype).id());
      }
    }
    return ids;
  }

  // A float variable is not rounded to an integer: the op that gets it will refuse it.
  Var ToVar(const Value& value, DType dtype) const {
    if (!value.var) return op_.program().Constant(value.number, dtype, {});
    const bool cast =
        value.adapts && value.dtype() != dtype && (IsFloat(dtype) || !IsFloat(value.dtype()));
    return cast ? Apply(builtin::kCast, {value.var}, {{"dtype", dtype}}) : value.var;
  }

  const OpContext& op_;
  std::map<std::string, Values, std::less<>> names_;
  std::optional<DType> float_dtype_;
  int64_t keys_ = 0;
};

struct ExpandSteps {
  Vars operator()(const OpContext& op) const {
    Expansion expansion(op);
    for (const CompositeBody::Step& step : body->steps()) expansion.Append(step);
    return expansion.Outputs();
  }

  std::shared_ptr<const CompositeBody> body;
};

}  // namespace

Body AsBody(std::shared_ptr<const CompositeBody> body) { return ExpandSteps{std::move(body)}; }

const CompositeBody* CompositeBodyOf(const OpDef& def) {
  const auto* steps = def.body.target<ExpandSteps>();
  return steps != nullptr ? steps->body.get() : nullptr;
}

}  // namespace opgrad
