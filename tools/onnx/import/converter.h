// What a file of converters includes. A converter turns one ONNX node into ops:
//
//   const Converters kMine = {
//       {"Elu", 1, "alpha", [](Call& n) { return Elu(n[0], n.Float("alpha", 1)); }},
//   };

#pragma once

#include <cmath>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/error.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/tools/onnx/model.h"

namespace opgrad::onnx {

class Importer;
struct Frame;

// What an ONNX name stands for: a tensor, a sequence of tensors, or nothing.
struct Value {
  Value() = default;

  // Without an element type, a node's result takes that of its first input of the same dtype.
  Value(const Var& var, Element element = Element::kUndefined) : var(var), element(element) {}
  static Value Sequence(std::vector<Value> items);

  explicit operator bool() const { return var || sequence; }

  Var var;
  Element element = Element::kUndefined;
  std::shared_ptr<const std::vector<Value>> sequence;
};

using Values = std::vector<Value>;
using Integers = std::vector<int64_t>;

// Sizes and places are int64, also beside a type that int64 carries.
inline Value Index(const Var& var) { return {var, Element::kInt64}; }

using AttrsByName = std::map<std::string_view, const NodeAttr*>;

// One node, with its inputs converted. Asking for what it lacks is an Error, unless a default is
// given.
class Call {
 public:
  Call(Importer& importer, Frame& frame, const Node& node, int64_t opset, AttrsByName attrs,
       Values inputs);

  const Program& program() const;
  const Node& node() const { return node_; }
  int64_t opset() const { return opset_; }

  // ---- Inputs and outputs

  bool Has(size_t input) const { return input < inputs_.size() && inputs_[input]; }
  bool Wants(size_t output) const;
  Var operator[](size_t input) const;
  Var Optional(size_t input) const { return Has(input) ? (*this)[input] : Var(); }
  Element ElementAt(size_t input) const;
  const Values& Sequence(size_t input) const;
  const Values& inputs() const { return inputs_; }
  Vars Tensors() const;

  // ---- Attributes

  const AttrsByName& attrs() const { return attrs_; }
  bool Given(std::string_view name) const { return attrs_.contains(name); }
  const NodeAttr& Attr(std::string_view name, NodeAttr::Kind kind) const;
  int64_t Int(std::string_view name) const;
  int64_t Int(std::string_view name, int64_t absent) const;
  bool Bool(std::string_view name, bool absent = false) const { return Int(name, absent) != 0; }
  double Float(std::string_view name, double absent) const;
  Integers Ints(std::string_view name) const;
  Integers Ints(std::string_view name, const Integers& absent) const;
  Element ElementAttr(std::string_view name, Element absent) const;

  // One of `choices`, by default the first.
  std::string_view Choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;

  // ---- What is known at import. See KnownValues.

  std::optional<Tensor> Find(const Var& var) const;
  bool CanRequire(const Var& var) const;
  Tensor Require(const Var& var, std::string_view what) const;
  int64_t Require(const Size& size, std::string_view what) const;
  Sizes SizesIn(const Var& var) const;
  Size SizeIn(const Var& var) const;
  Size SizeOf(const Var& x, int64_t axis) const;

  // The attribute "axes" or, as later opsets have it, that input. Empty if there is neither.
  Integers AxesAt(size_t input) const;

  // ---- Adding ops

  Var Constant(const Operand& number, DType dtype) const { return number.In(program(), dtype); }
  Value Constant(const Array& array) const;

  // Converts the graph in an attribute. If `taken` is given, gradients leave the graph only where
  // that bool scalar is true.
  Values Run(std::string_view graph, const Values& inputs, const Var& taken = {}) const;

  // Whether the node stands in the model's main graph, and so runs exactly once.
  bool InMainGraph() const;

  // Counts the steps of a loop that is about to be unrolled against the import's limit.
  void Unroll(int64_t steps) const;

 private:
  Importer& importer_;
  Frame& frame_;
  const Node& node_;
  int64_t opset_;
  AttrsByName attrs_;
  Values inputs_;
};

inline constexpr int kAnyNumber = INT32_MAX;

// A node with more inputs, or with an attribute that is not in `attrs`, which spaces separate, is
// refused. So a definition from an opset that is too old or too new is never misread.
struct Converter {
  // The operator `op` takes the node's inputs as they are.
  Converter(const char* type, int inputs, const char* op);

  Converter(const char* type, int inputs, const char* attrs, Var (*convert)(Call&));
  Converter(const char* type, int inputs, const char* attrs, Values (*convert)(Call&));

  bool Takes(std::string_view attr) const;
  Values operator()(Call& call) const;

  std::string_view type;
  int inputs;
  std::string_view attrs;
  std::string_view op;
  Var (*one)(Call&) = nullptr;
  Values (*several)(Call&) = nullptr;
};

// Defined at namespace scope, it adds converters.
struct Converters {
  Converters(std::initializer_list<Converter> converters);
};

const std::map<std::string_view, Converter>& AllConverters();

}  // namespace opgrad::onnx
