#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "opgrad/framework/registry/op_info.h"
#include "opgrad/tools/onnx/export/nodes.h"

namespace opgrad::onnx::exporting {

// What a rule sees: an op's attributes and types, and its inputs as ONNX values.
class Op : public OpInfo {
 public:
  Op(const OpInfo& info, GraphBuilder& graph, std::vector<Values> inputs)
      : OpInfo(info), graph_(graph), inputs_(std::move(inputs)) {}

  GraphBuilder& graph() const { return graph_; }

  // Empty if the slot is.
  Value Input(std::string_view slot) const;
  const Values& Inputs(std::string_view slot) const { return inputs_[Find(slot).slot]; }
  Values AllInputs() const;

  // An attribute declared with SizesAttr, however it was given.
  Values Sizes(std::string_view name) const;

  // The attribute "axis", counted from the front of the slot's shape.
  int Axis(std::string_view slot = "X") const;

  Value Full(const Values& sizes, double value, DType dtype) const;

 private:
  GraphBuilder& graph_;
  std::vector<Values> inputs_;
};

// The outputs of a rule, which the exporter casts to the op's dtypes. The op's body gives those
// that are empty or missing.
struct Results {
  Results() = default;
  Results(const Value& value) : values{value} {}
  Results(Values values) : values(std::move(values)) {}

  Values values;
};

// How one operator is written in ONNX. An Error says why it cannot be.
struct Rule {
  // Few ONNX operators compute with bool or uint8, so most rules get such inputs as int32.
  enum Narrow : uint8_t { kWiden, kKeep };

  std::string_view type;
  std::function<Results(const Op&)> write;
  Narrow narrow = kWiden;
};

// The operator is this node, with the same inputs and no attributes.
Rule Renamed(std::string_view type, std::string_view node, Rule::Narrow narrow = Rule::kWiden);

// Defined at namespace scope, it adds rules.
struct Rules {
  Rules(std::initializer_list<Rule> rules);
};

// Null if the operator has none.
const Rule* FindRule(std::string_view type);

}  // namespace opgrad::onnx::exporting
