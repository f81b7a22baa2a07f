#include "opgrad/framework/graph/op_context.h"

#include <algorithm>
#include <numeric>

#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/graph.h"

namespace opgrad {

OpContext::OpContext(const OpInfo& op, Graph& graph, const SlotVars& inputs)
    : OpInfo(op), program_(graph.shared_from_this()) {
  for (const std::vector<VarId>& slot : inputs) inputs_.push_back(graph.Handles(slot));
}

Vars OpContext::Inputs(std::string_view slot) const {
  const Position at = Find(slot);
  OPGRAD_REQUIRE(!at.output, slot, " is an output, not an input.");
  return inputs_[at.slot];
}

Var OpContext::Input(std::string_view slot, int index) const {
  if (!Has(slot)) return {};
  argument(slot, index);
  return Inputs(slot)[index];
}

Sizes OpContext::SizesAttr(std::string_view name) const {
  const std::vector<std::optional<int64_t>> entries = PartialInts(name);
  const int slot = SizesSlot(name);
  if (slot < 0) return ToSizes(Ints(name));
  Sizes sizes;
  for (const Var& part : inputs_[slot]) {
    for (int64_t i = 0; i < part.shape().count(); ++i) {
      if (const std::optional<int64_t>& known = entries[sizes.size()]) {
        sizes.emplace_back(*known);
      } else {
        sizes.emplace_back(part.rank() == 0 ? part : Apply(builtin::kGather, {part, i}));
      }
    }
  }
  return sizes;
}

Var OpContext::Positional(size_t position) const {
  OPGRAD_REQUIRE(position < inputs_.size(), "its body or gradient rule takes more Vars than the ",
                 "record's ", inputs_.size(), " inputs.");
  const SlotDef& slot = def().inputs[position];
  OPGRAD_REQUIRE(!slot.Is(kDuplicable), slot.name,
                 " is a list, so read it through the context: Inputs(", Quoted(slot.name), ").");
  return Input(slot.name);
}

std::optional<OpContext> ProducerOf(const Var& var, std::string_view type) {
  Graph& graph = var.graph();
  const int index = graph.vars[var.id()].producer;
  if (index < 0 || graph.ops[index].def->type != type) return std::nullopt;
  return OpContext(graph.Info(graph.ops[index]), graph, graph.ops[index].inputs);
}

std::optional<double> UniformValue(const Var& var) {
  const VarNode* node = &var.graph().vars[var.id()];
  if (!node->value && node->alias) node = &var.graph().vars[node->alias->base];
  if (!node->value || node->value->count() == 0) return std::nullopt;
  const Tensor flat = node->value->Reshaped({node->value->count()});
  const bool uniform = Identical(flat.Rows(1, flat.count()), flat.Rows(0, flat.count() - 1));
  return uniform ? std::optional(flat.Rows(0, 1).item()) : std::nullopt;
}

std::vector<int64_t> StorageOrder(const Var& var) {
  const VarNode& node = var.graph().vars[var.id()];
  if (node.value || !node.alias || node.alias->window.packed()) return {};
  const Window& window = node.alias->window;
  std::vector<int64_t> order(window.shape.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) {
    return window.shape[axis] == 1 ? INT64_MAX : window.strides[axis];
  });
  return window.Transposed(order).packed() ? order : std::vector<int64_t>();
}

GradContext::GradContext(const OpContext& op, std::vector<Vars> outputs,
                         std::vector<Vars> gradients, std::vector<std::vector<bool>> wanted)
    : OpContext(op),
      outputs_(std::move(outputs)),
      gradients_(std::move(gradients)),
      wanted_(std::move(wanted)) {}

int GradContext::OutputSlot(std::string_view slot) const {
  const Position at = Find(slot);
  OPGRAD_REQUIRE(at.output, slot, " is an input, not an output.");
  return at.slot;
}

Vars GradContext::Outputs(std::string_view slot) const { return outputs_[OutputSlot(slot)]; }

Var GradContext::Output(std::string_view slot, int index) const {
  argument(slot, index);
  return outputs_[OutputSlot(slot)][index];
}

bool GradContext::Used(std::string_view slot, int index) const {
  argument(slot, index);
  return static_cast<bool>(gradients_[OutputSlot(slot)][index]);
}

Var GradContext::Grad(std::string_view slot, int index) const {
  return Used(slot, index) ? gradients_[OutputSlot(slot)][index]
                           : Apply(builtin::kZerosLike, {Output(slot, index)});
}

Vars GradContext::Grads(std::string_view slot) const {
  Vars gradients;
  for (int index = 0; index < Count(slot); ++index) gradients.push_back(Grad(slot, index));
  return gradients;
}

bool GradContext::Wanted(std::string_view slot, int index) const {
  const Position at = Find(slot);
  return !at.output && index >= 0 && index < Count(slot) && wanted_[at.slot][index];
}

Var GradContext::Positional(size_t position) const {
  const std::string& first = def().outputs[0].name;
  if (position < 2) return position == 0 ? Grad(first) : Output(first);
  return OpContext::Positional(position - 2);
}

}  // namespace opgrad
