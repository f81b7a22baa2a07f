#include "opgrad/tools/onnx/export/graph_builder.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "opgrad/framework/core/error.h"

namespace opgrad::onnx::exporting {
namespace {

// Equal for two nodes only if they compute the same.
std::string KeyOf(std::string_view type, const Values& inputs, const NodeAttrs& attrs,
                  size_t outputs) {
  std::string key = StrCat(type, " ", outputs);
  for (const Value& input : inputs) key += StrCat(",", input.id);
  for (const auto& [name, attr] : attrs) {
    key += StrCat(" ", name, attr.ints, Join(attr.strings));
    for (double number : attr.floats) key += StrCat(number);
    for (const Array& array : attr.arrays) {
      key += StrCat(array.values.type());
      key.append(static_cast<const char*>(array.values.raw_data()), array.values.bytes());
    }
  }
  return key;
}

// Unknown sizes get names of their own, since nothing says that any two are equal.
ValueInfo Describe(const std::string& name, const TensorType& type) {
  std::vector<Dimension> shape;
  for (int64_t size : type.shape) {
    shape.push_back({size, size == kUnknown ? StrCat(name, "_", shape.size()) : ""});
  }
  return {name, ElementOf(type.dtype), shape};
}

// The version of the file format that came with an opset.
int64_t IrVersionOf(int64_t opset) {
  static const std::map<int64_t, int64_t> kSince = {{18, 8},  {19, 9},  {21, 10},
                                                    {23, 11}, {24, 12}, {25, 13}};
  return std::prev(kSince.upper_bound(opset))->second;
}

void FailOnRefusals(const std::vector<Refusal>& refusals) {
  std::map<std::string, std::vector<std::string>> places;
  for (const auto& [place, reason] : refusals) {
    std::vector<std::string>& list = places[reason];
    if (list.empty() || list.back() != place) list.push_back(place);
  }
  std::vector<std::string> lines;
  for (const auto& [reason, list] : places) {
    const std::string others = list.size() > 1 ? StrCat(" and ", list.size() - 1, " more") : "";
    lines.push_back(StrCat(list[0], others, ": ", reason));
  }
  OPGRAD_REQUIRE(lines.empty(), "these ops cannot be exported to ONNX:\n  ", Join(lines, "\n  "));
}

}  // namespace

Value GraphBuilder::Declare(std::vector<Declared>& list, const std::string& name,
                            const TensorType& type) {
  list.push_back({static_cast<int>(values_.size()), name, type});
  values_.push_back({name});
  return {this, list.back().id, type.dtype};
}

Value GraphBuilder::Input(const std::string& name, const TensorType& type) {
  return Declare(inputs_, name, type);
}

Value GraphBuilder::State(const std::string& name, const TensorType& type) {
  return Declare(states_, name, type);
}

// A node, since readers take an initializer for a weight that may be trained.
Value GraphBuilder::Constant(const Tensor& values) {
  return Add("Constant", {}, {{"value", NodeAttr::Values(values.Packed())}}, {values.dtype()})[0];
}

Values GraphBuilder::Append(Pending pending, const Values& inputs,
                            const std::vector<DType>& dtypes) {
  for (const Value& input : inputs) pending.inputs.push_back(input.id);
  while (!pending.inputs.empty() && pending.inputs.back() < 0) pending.inputs.pop_back();
  Values outputs;
  for (DType dtype : dtypes) {
    pending.outputs.push_back(static_cast<int>(values_.size()));
    outputs.push_back({this, pending.outputs.back(), dtype});
    values_.push_back({.node = static_cast<int>(nodes_.size())});
  }
  nodes_.push_back(std::move(pending));
  return outputs;
}

Values GraphBuilder::Add(std::string_view type, const Values& inputs, const NodeAttrs& attrs,
                         const std::vector<DType>& dtypes) {
  const auto [entry, fresh] = by_key_.try_emplace(KeyOf(type, inputs, attrs, dtypes.size()));
  if (fresh) entry->second = Append({{.type = std::string(type), .attrs = attrs}}, inputs, dtypes);
  return entry->second;
}

Value GraphBuilder::Refuse(const Refusal& refusal, const Values& inputs, DType dtype) {
  return Append({.refusal = refusal}, inputs, {dtype})[0];
}

const Tensor* GraphBuilder::Known(const Value& value) const {
  const int index = values_[value.id].node;
  if (index < 0 || nodes_[index].node.type != "Constant") return nullptr;
  return &nodes_[index].node.attrs.at("value").arrays[0].values;
}

void GraphBuilder::Name(const Value& value, const std::string& name) {
  if (values_[value.id].name.empty()) values_[value.id].name = name;
}

void GraphBuilder::Output(const Value& value, const std::string& name, const TensorType& type) {
  OPGRAD_REQUIRE(std::ranges::count(outputs_, name, &Declared::name) == 0, "the output ",
                 Quoted(name), " is given twice.");
  outputs_.push_back({value.id, name, type});
}

void GraphBuilder::NameOutputs() {
  for (Declared& output : outputs_) {
    if (values_[output.id].name == output.name) continue;
    const Value value{this, output.id};
    output.id = Append({{.type = "Identity"}}, {value}, {output.type.dtype})[0].id;
    values_[output.id].name = output.name;
  }
}

std::vector<bool> GraphBuilder::LiveValues() const {
  std::vector<bool> live(values_.size());
  for (const Declared& output : outputs_) live[output.id] = true;
  for (const Pending& pending : std::views::reverse(nodes_)) {
    if (std::ranges::none_of(pending.outputs, [&](int id) { return live[id]; })) continue;
    for (int id : pending.outputs) live[id] = true;
    for (int id : pending.inputs) {
      if (id >= 0) live[id] = true;
    }
  }
  return live;
}

std::vector<Node> GraphBuilder::NamedNodes(const std::vector<bool>& live) {
  std::unordered_set<std::string> taken;
  for (const Entry& value : values_) taken.insert(value.name);
  std::vector<Node> nodes;
  std::vector<Refusal> refusals;
  int64_t unnamed = 0;
  for (const Pending& pending : nodes_) {
    if (!live[pending.outputs[0]]) continue;
    if (pending.refusal) refusals.push_back(*pending.refusal);
    Node& node = nodes.emplace_back(pending.node);
    for (int id : pending.inputs) node.inputs.push_back(id < 0 ? "" : values_[id].name);
    for (int id : pending.outputs) {
      while (values_[id].name.empty()) {
        const std::string name = StrCat(node.type, "_", unnamed++);
        if (!taken.contains(name)) values_[id].name = name;
      }
      node.outputs.push_back(values_[id].name);
    }
  }
  FailOnRefusals(refusals);
  return nodes;
}

Model GraphBuilder::Finish(
    const std::function<Tensor(const std::string&, const TensorType&)>& state_of) {
  NameOutputs();
  const std::vector<bool> live = LiveValues();
  GraphDef graph{.name = "opgrad", .nodes = NamedNodes(live)};
  for (const auto& [id, name, type] : inputs_) {
    if (live[id]) graph.inputs.push_back(Describe(name, type));
  }
  for (const auto& [id, name, type] : outputs_) graph.outputs.push_back(Describe(name, type));
  for (const auto& [id, name, type] : states_) {
    if (live[id])
      graph.initializers.push_back({name, {ElementOf(type.dtype), state_of(name, type)}});
  }
  return {.ir_version = IrVersionOf(opset_), .opsets = {{"", opset_}}, .graph = std::move(graph)};
}

}  // namespace opgrad::onnx::exporting
