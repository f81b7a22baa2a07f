#include "opgrad/tools/onnx/recognize/pattern.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace opgrad::onnx::recognize {
namespace {

// Bounds every walk, whatever the file holds.
constexpr int kLongestChain = 4;

bool Near(double value, double wanted, DType dtype) {
  const double epsilon = dtype == DType::kFloat32 ? std::numeric_limits<float>::epsilon()
                                                  : std::numeric_limits<double>::epsilon();
  return std::abs(value - wanted) <= 2 * epsilon * std::abs(wanted);
}

}  // namespace

Pattern Pattern::Either(std::vector<Pattern> choices) {
  Pattern either("", std::move(choices));
  either.kind = kEither;
  return either;
}

Source::Source(const Model& model, Lookup lookup, KnownValues& known)
    : opset_(model.opsets.contains("") ? model.opsets.at("") : 0),
      lookup_(std::move(lookup)),
      known_(known) {
  for (const Node& node : model.graph.nodes) {
    if (node.outputs.size() == 1 && node.domain.empty()) producers_.emplace(node.outputs[0], &node);
    if (node.type == "Shape") continue;
    for (const std::string& input : node.inputs) readers_.emplace(input, &node);
  }
}

const Node* Source::Producer(const std::string& name, std::string_view type) const {
  const auto found = producers_.find(name);
  return found != producers_.end() && found->second->type == type ? found->second : nullptr;
}

const Node* Source::OnlyReader(const std::string& name) const {
  return readers_.count(name) == 1 ? readers_.find(name)->second : nullptr;
}

std::string Source::Origin(std::string name, Match& match) const {
  for (int step = 0; step < kLongestChain; ++step) {
    const Node* node = Producer(name, "Identity");
    if (node == nullptr) node = Producer(name, "Cast");
    if (node == nullptr || node->inputs.empty()) break;
    const Var from = var(node->inputs[0]), to = var(name);
    if (!from || !to || from.dtype() != to.dtype()) break;
    // A cast to an element that the dtype merely carries may round.
    const std::vector<int64_t> own = {static_cast<int64_t>(ElementOf(to.dtype()))};
    if (IntsOf(*node, "to", own) != own) break;
    match.inner.push_back(std::exchange(name, node->inputs[0]));
  }
  return name;
}

std::optional<Tensor> Source::Constant(const std::string& name) const {
  const Var value = var(name);
  return value ? known_.Find(value) : std::nullopt;
}

std::optional<double> Source::Number(const std::string& name) const {
  const std::optional<Tensor> value = Constant(name);
  return value && value->count() == 1 ? std::optional(value->item()) : std::nullopt;
}

std::optional<std::vector<int64_t>> Source::Ints(const std::string& name) const {
  const std::optional<Tensor> value = Constant(name);
  if (!value || !kIndices.contains(value->dtype()) || value->count() > kMaxRank)
    return std::nullopt;
  return value->ToVector<int64_t>();
}

bool Source::Fits(const std::string& name, const Pattern& pattern, Match& match) const {
  Match extended = match;
  if (!Extend(Origin(name, extended), pattern, extended)) return false;
  match = std::move(extended);
  return true;
}

bool Source::Extend(const std::string& name, const Pattern& pattern, Match& match) const {
  if (!pattern.label.empty()) {
    if (match.labelled.emplace(pattern.label, name).first->second != name) return false;
  }
  if (pattern.kind == Pattern::kAny) return static_cast<bool>(var(name));
  if (pattern.kind == Pattern::kEither) {
    return std::ranges::any_of(pattern.parts,
                               [&](const Pattern& choice) { return Fits(name, choice, match); });
  }
  match.inner.push_back(name);
  if (pattern.kind == Pattern::kNumber) {
    const std::optional<double> number = Number(name);
    return number && Near(*number, pattern.number, var(name).dtype());
  }
  const Node* node = Producer(name, pattern.type);
  if (node == nullptr || node->inputs.size() < pattern.parts.size()) return false;
  const bool commutes =
      (pattern.type == "Add" || pattern.type == "Mul") && node->inputs.size() == 2;
  for (size_t turn = 0; turn <= (commutes ? 1 : 0); ++turn) {
    Match tried = match;
    size_t i = 0;
    while (i < pattern.parts.size() && Fits(node->inputs[i ^ turn], pattern.parts[i], tried)) ++i;
    if (i < pattern.parts.size()) continue;
    match = std::move(tried);
    return true;
  }
  return false;
}

std::vector<int64_t> IntsOf(const Node& node, std::string_view name,
                            const std::vector<int64_t>& fallback) {
  const auto found = node.attrs.find(name);
  return found != node.attrs.end() && !found->second.ints.empty() ? found->second.ints : fallback;
}

std::vector<int64_t> KeptAxes(const Source& source, const Node& node) {
  if (IntsOf(node, "keepdims", {1})[0] == 0) return {};
  if (node.inputs.size() < 2) return IntsOf(node, "axes", {});
  return source.Ints(node.inputs[1]).value_or(std::vector<int64_t>());
}

}  // namespace opgrad::onnx::recognize
