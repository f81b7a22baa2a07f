#include "opgrad/framework/show/outline.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>

namespace opgrad {
namespace {

std::string Bytes(double bytes) {
  if (bytes < 1024) return Counted(static_cast<int64_t>(bytes), "byte");
  const char* prefix = "KMGTPE";
  for (bytes /= 1024; bytes >= 1024 && prefix[1] != '\0'; bytes /= 1024) ++prefix;
  return fmt::format("{:.1f} {}iB", bytes, *prefix);
}

}  // namespace

std::string ToString(OpRole role) {
  return role == OpRole::kForward ? "forward" : role == OpRole::kBackward ? "backward" : "update";
}

Outline::Outline(const Graph& graph)
    : graph_(graph), first_readers_(graph.vars.size(), -1), replaces_(graph.vars.size()) {
  for (const Update& update : graph.updates) replaces_[update.value].push_back(update.state);
  for (int index = 0; index < graph.ops.size(); ++index) {
    const OpNode& op = graph.ops[index];
    const bool backward = op.gradient_of >= 0 || op.def->forward != nullptr;
    roles_.push_back(backward ? OpRole::kBackward : OpRole::kForward);
    for (VarId id : op.inputs | std::views::join) {
      if (first_readers_[id] < 0) first_readers_[id] = index;
    }
  }
  FindUpdateOps();
}

// ForInference drops the updates but keeps their ops: those that would overwrite state, and unread
// arithmetic on a counter.
bool Outline::IsLeftByOptimizer(const OpNode& op) const {
  const auto is_state = [&](VarId id) { return graph_.vars[id].kind == VarNode::kState; };
  const auto is_counter = [&](VarId id) {
    return is_state(id) && !IsFloat(graph_.vars[id].type.dtype);
  };
  const auto overwrites = [&](const OpDef::InPlace& pair) {
    return std::ranges::any_of(op.inputs[op.def->InputIndex(pair.input)], is_state);
  };
  const std::vector<VarId> inputs = AllVars(op.inputs);
  return std::ranges::any_of(op.def->in_place, overwrites) ||
         (std::ranges::any_of(inputs, is_counter) &&
          std::ranges::all_of(inputs, [&](VarId id) { return is_counter(id) || IsLiteral(id); }) &&
          std::ranges::none_of(AllVars(op.outputs), [&](VarId id) { return IsNamed(id); }));
}

void Outline::FindUpdateOps() {
  const size_t count = graph_.vars.size();
  std::vector<bool> for_updates(count), for_more(count);
  for (const Update& update : graph_.updates) for_updates[update.value] = true;
  for (size_t index = graph_.ops.size(); index-- > 0;) {
    const OpNode& op = graph_.ops[index];
    if (op.gradient_of >= 0) for_more[op.gradient_of] = true;
    if (roles_[index] == OpRole::kForward && !AnyOutput(op, for_more) &&
        (AnyOutput(op, for_updates) || IsLeftByOptimizer(op))) {
      roles_[index] = OpRole::kUpdate;
    }
    std::vector<bool>& uses = roles_[index] == OpRole::kUpdate ? for_updates : for_more;
    for (VarId id : op.inputs | std::views::join) uses[id] = true;
  }

  // An accuracy that is only added to a running total is still a result of the forward pass. The
  // update starts where data meets a gradient or the state to be replaced.
  std::vector<bool> from_data(count), from_updating(count);
  for (VarId id = 0; id < count; ++id) from_data[id] = graph_.vars[id].kind == VarNode::kInput;
  for (const Update& update : graph_.updates) from_updating[update.state] = true;
  for (size_t index = 0; index < graph_.ops.size(); ++index) {
    const OpNode& op = graph_.ops[index];
    bool data = false, updating = false;
    for (VarId id : op.inputs | std::views::join) {
      data |= from_data[id];
      updating |= from_updating[id];
    }
    if (roles_[index] == OpRole::kUpdate && data && !updating) roles_[index] = OpRole::kForward;
    for (VarId id : op.outputs | std::views::join) {
      from_data[id] = data;
      from_updating[id] =
          roles_[index] == OpRole::kBackward || (roles_[index] == OpRole::kUpdate && updating);
    }
  }
}

bool Outline::IsNamed(VarId var) const {
  const VarNode& node = graph_.vars[var];
  if (node.producer < 0) return true;
  // A default name is "relu@6", and that of its gradient "relu@6@GRAD".
  const size_t at = node.name.find('@');
  const bool by_default = at != std::string::npos && std::isdigit(uint8_t(node.name[at + 1])) != 0;
  return !node.name.empty() && !by_default;
}

bool Outline::IsLiteral(VarId var) const {
  return graph_.vars[var].value && FirstReader(var) >= 0 && !IsNamed(var) && Replaces(var).empty();
}

std::string Outline::StateTotal(bool trainable) const {
  int64_t tensors = 0, values = 0;
  double bytes = 0;
  for (const VarNode& var : graph_.vars) {
    if (var.kind != VarNode::kState || var.trainable != trainable) continue;
    ++tensors;
    values = AddSizes(values, var.type.shape.count());
    bytes +=
        static_cast<double>(var.type.shape.count()) * static_cast<double>(SizeOf(var.type.dtype));
  }
  if (tensors == 0) return "";
  return StrCat(Counted(values, trainable ? "parameter" : "other state value"), " in ",
                Counted(tensors, "tensor"), " (", Bytes(bytes), ")");
}

std::string Grouped(int64_t number) {
  std::string digits = std::to_string(number);
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string Counted(int64_t number, std::string_view noun) {
  return StrCat(Grouped(number), " ", noun, number == 1 ? "" : "s");
}

std::string Brief(const Tensor& tensor) {
  constexpr int64_t kMostShown = 6;
  const bool few = tensor.count() > 0 && tensor.count() <= kMostShown;
  return few ? ToString(tensor) : StrCat("constant ", tensor.shape());
}

std::vector<std::string> BriefAttrs(const OpNode& op) {
  constexpr size_t kMostListed = 2 * kMaxRank;
  std::vector<std::string> attrs;
  for (const auto& [name, value] : op.attrs) {
    if (op.def->FindAttr(name)->default_value == value) continue;
    attrs.push_back(StrCat(name, "=",
                           value.values().tensor        ? Brief(*value.values().tensor)
                           : value.size() > kMostListed ? StrCat("[", value.size(), " values]")
                                                        : ToString(value)));
  }
  return attrs;
}

}  // namespace opgrad
