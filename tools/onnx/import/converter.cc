#include "opgrad/tools/onnx/import/converter.h"

#include <algorithm>

#include "opgrad/tools/onnx/import/importer.h"

namespace opgrad::onnx {
namespace {

std::map<std::string_view, Converter>& Table() {
  static std::map<std::string_view, Converter> converters;
  return converters;
}

constexpr const char* kKindNames[] = {
    "",        "a float",          "an integer",         "a string",         "a tensor",
    "a graph", "a list of floats", "a list of integers", "a list of strings"};

}  // namespace

Value Value::Sequence(Values items) {
  Value value;
  value.sequence = std::make_shared<Values>(std::move(items));
  return value;
}

Call::Call(Importer& importer, Frame& frame, const Node& node, int64_t opset, AttrsByName attrs,
           Values inputs)
    : importer_(importer),
      frame_(frame),
      node_(node),
      opset_(opset),
      attrs_(std::move(attrs)),
      inputs_(std::move(inputs)) {}

const Program& Call::program() const { return importer_.program(); }

bool Call::Wants(size_t output) const {
  return output < node_.outputs.size() && !node_.outputs[output].empty();
}

Var Call::operator[](size_t input) const {
  OPGRAD_REQUIRE(Has(input), "its input ", input, " is missing.");
  OPGRAD_REQUIRE(inputs_[input].var, "its input ", input, " must be a tensor, not a sequence.");
  return inputs_[input].var;
}

Element Call::ElementAt(size_t input) const {
  (*this)[input];
  return inputs_[input].element;
}

const Values& Call::Sequence(size_t input) const {
  OPGRAD_REQUIRE(Has(input) && inputs_[input].sequence, "its input ", input,
                 " must be a sequence.");
  return *inputs_[input].sequence;
}

Vars Call::Tensors() const {
  Vars tensors = {(*this)[0]};
  for (size_t i = 1; i < inputs_.size(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

const NodeAttr& Call::Attr(std::string_view name, NodeAttr::Kind kind) const {
  OPGRAD_REQUIRE(Given(name), "the attribute ", Quoted(name), " is missing.");
  const NodeAttr& attr = *attrs_.at(name);
  OPGRAD_REQUIRE(attr.kind == kind, "the attribute ", Quoted(name), " must be ", kKindNames[kind],
                 ".");
  return attr;
}

int64_t Call::Int(std::string_view name) const { return Attr(name, NodeAttr::kInt).ints[0]; }

int64_t Call::Int(std::string_view name, int64_t absent) const {
  return Given(name) ? Int(name) : absent;
}

double Call::Float(std::string_view name, double absent) const {
  return Given(name) ? Attr(name, NodeAttr::kFloat).floats[0] : absent;
}

Integers Call::Ints(std::string_view name) const { return Attr(name, NodeAttr::kInts).ints; }

Integers Call::Ints(std::string_view name, const Integers& absent) const {
  return Given(name) ? Ints(name) : absent;
}

Element Call::ElementAttr(std::string_view name, Element absent) const {
  const auto number = static_cast<int32_t>(std::clamp<int64_t>(Int(name, 0), -1, INT32_MAX));
  return number == 0 ? absent : static_cast<Element>(number);
}

std::string_view Call::Choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) const {
  if (!Given(name)) return *choices.begin();
  const std::string& choice = Attr(name, NodeAttr::kString).strings[0];
  OPGRAD_REQUIRE(std::ranges::count(choices, choice) > 0, "its ", name, " is ", Quoted(choice),
                 "; supported are ", Join({choices.begin(), choices.end()}), ".");
  return choice;
}

std::optional<Tensor> Call::Find(const Var& var) const { return importer_.known().Find(var); }

bool Call::CanRequire(const Var& var) const { return importer_.known().CanRequire(var); }

Tensor Call::Require(const Var& var, std::string_view what) const {
  return importer_.known().Require(var, what);
}

int64_t Call::Require(const Size& size, std::string_view what) const {
  return importer_.known().Require(size, what);
}

Sizes Call::SizesIn(const Var& var) const { return importer_.known().SizesIn(var); }

Size Call::SizeIn(const Var& var) const {
  const Sizes sizes = SizesIn(var);
  OPGRAD_REQUIRE(sizes.size() == 1, Quoted(var.name()), " is ", var.type(),
                 "; it must hold one integer.");
  return sizes[0];
}

Size Call::SizeOf(const Var& x, int64_t axis) const { return importer_.known().SizeOf(x, axis); }

Integers Call::AxesAt(size_t input) const {
  return Has(input) ? Require((*this)[input], "its axes").ToVector<int64_t>() : Ints("axes", {});
}

Value Call::Constant(const Array& array) const {
  return {program().Constant(array.values, Carrier(array.element)), array.element};
}

Values Call::Run(std::string_view graph, const Values& inputs, const Var& taken) const {
  Frame inner{.outer = &frame_, .opsets = frame_.opsets, .attrs = frame_.attrs, .taken = taken};
  return importer_.Inline(Attr(graph, NodeAttr::kGraph).graphs[0], inner, inputs);
}

bool Call::InMainGraph() const { return frame_.main; }

void Call::Unroll(int64_t steps) const { importer_.Spend(steps); }

Converter::Converter(const char* type, int inputs, const char* op)
    : type(type), inputs(inputs), op(op) {}

Converter::Converter(const char* type, int inputs, const char* attrs, Var (*convert)(Call&))
    : type(type), inputs(inputs), attrs(attrs), one(convert) {}

Converter::Converter(const char* type, int inputs, const char* attrs, Values (*convert)(Call&))
    : type(type), inputs(inputs), attrs(attrs), several(convert) {}

bool Converter::Takes(std::string_view attr) const {
  return attr.find(' ') == attr.npos &&
         StrCat(" ", attrs, " ").find(StrCat(" ", attr, " ")) != std::string::npos;
}

Values Converter::operator()(Call& call) const {
  if (several != nullptr) return several(call);
  if (one != nullptr) return {one(call)};
  const Vars tensors = call.Tensors();
  return {ApplyAll(op, {tensors.begin(), tensors.end()})[0]};
}

Converters::Converters(std::initializer_list<Converter> converters) {
  for (const Converter& converter : converters) Table().emplace(converter.type, converter);
}

const std::map<std::string_view, Converter>& AllConverters() { return Table(); }

}  // namespace opgrad::onnx
