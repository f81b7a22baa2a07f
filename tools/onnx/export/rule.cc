#include "opgrad/tools/onnx/export/rule.h"

#include <map>

namespace opgrad::onnx::exporting {
namespace {

std::map<std::string_view, Rule>& RulesByType() {
  static std::map<std::string_view, Rule> rules;
  return rules;
}

}  // namespace

Value Op::Input(std::string_view slot) const { return Has(slot) ? Inputs(slot)[0] : Value(); }

Values Op::AllInputs() const {
  Values all;
  for (const Values& slot : inputs_) all.insert(all.end(), slot.begin(), slot.end());
  return all;
}

Values Op::Sizes(std::string_view name) const {
  const std::vector<std::optional<int64_t>> entries = PartialInts(name);
  Values sizes;
  if (const int slot = SizesSlot(name); slot >= 0) {
    for (const Value& part : inputs_[slot]) {
      const Value vector = Flat(Cast(part, DType::kInt64));
      const int64_t count = part.shape.value().count();
      for (int64_t i = 0; i < count; ++i) {
        sizes.push_back(count == 1 ? vector : Gather(vector, SizeOf(graph_, i)));
      }
    }
  }
  sizes.resize(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    if (const std::optional<int64_t>& known = entries[i]) sizes[i] = SizeOf(graph_, *known);
  }
  return sizes;
}

int Op::Axis(std::string_view slot) const { return NormalizeAxis(Int("axis"), shape(slot).rank()); }

Value Op::Full(const Values& sizes, double value, DType dtype) const {
  return Emit("Expand", {graph_.Constant(Tensor::Full({}, value, dtype)), Joined(graph_, sizes)});
}

Rule Renamed(std::string_view type, std::string_view node, Rule::Narrow narrow) {
  const auto write = [node](const Op& op) {
    const Values inputs = op.AllInputs();
    return Emit(node, {inputs.begin(), inputs.end()});
  };
  return {type, write, narrow};
}

Rules::Rules(std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) RulesByType().emplace(rule.type, rule);
}

const Rule* FindRule(std::string_view type) {
  const auto found = RulesByType().find(type);
  return found == RulesByType().end() ? nullptr : &found->second;
}

}  // namespace opgrad::onnx::exporting
