#include "opgrad/framework/graph/graph.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>

#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/graph/inference.h"
#include "opgrad/framework/registry/registry.h"

namespace opgrad {
namespace {

std::string MadeAt(const Location& at) { return at ? StrCat(", made at ", at) : ""; }

}  // namespace

std::vector<VarId> AllVars(const SlotVars& slots) {
  std::vector<VarId> flat;
  for (const std::vector<VarId>& slot : slots) flat.insert(flat.end(), slot.begin(), slot.end());
  return flat;
}

bool AnyOutput(const OpNode& op, const std::vector<bool>& marks) {
  return std::ranges::any_of(op.outputs, [&](const std::vector<VarId>& slot) {
    return std::ranges::any_of(slot, [&](VarId id) { return marks[id]; });
  });
}

std::string ToString(const Origin& origin) {
  return StrCat("op ", origin.index, " (", origin.type, MadeAt(origin.at), ")");
}

Graph::Graph(Role role) : role_(role) {}

Vars Graph::Handles(const std::vector<VarId>& ids) {
  Vars handles;
  for (VarId id : ids) handles.push_back(Handle(id));
  return handles;
}

VarId Graph::AddVar(const VarNode& node) {
  OPGRAD_REQUIRE(vars.size() < kMaxVars, "there would be more than ", kMaxVars, " variables.");
  const auto id = static_cast<VarId>(vars.size());
  if (role_ == kProgram && !node.name.empty()) {
    OPGRAD_REQUIRE(names_.try_emplace(node.name, id).second, "the name is already in use.");
  }
  static std::atomic<uint64_t> stamps = 0;
  vars.emplace_back(node).stamp = ++stamps;
  return id;
}

OpNode& Graph::AddOp(const OpDef& def, Attrs attrs, SlotVars inputs) try {
  OpNode op{.def = &def, .attrs = std::move(attrs), .inputs = std::move(inputs), .at = site};
  if (def.random) {
    std::vector<VarId>& key = op.inputs[def.InputIndex(builtin::kKeySlot)];
    if (key.empty()) {
      OPGRAD_REQUIRE(!in_definition(), "a body must be given its random key. Mark the operator ",
                     "Random(), and pass its Key on.");
      key = AddOp(GetOp(builtin::kRandomKey), {{"stream", next_stream}}, {}).outputs[0];
    }
  }
  op.attrs = CheckAttrs(def, op.attrs);
  const std::vector<std::vector<TensorType>> outputs = InferOutputs(Info(op));
  return Append(std::move(op), outputs);
} catch (...) {
  RethrowAt(NextPlace(def.type));
}

OpNode& Graph::Append(OpNode op, const std::vector<std::vector<TensorType>>& outputs) {
  OPGRAD_REQUIRE(ops.size() < kMaxOps, "there would be more than ", kMaxOps, " ops.");
  const OpDef& def = *op.def;
  op.outputs.assign(outputs.size(), {});
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    for (const TensorType& type : outputs[slot]) {
      const VarId id =
          AddVar({.type = type, .kind = VarNode::kComputed, .producer = int(ops.size())});
      op.outputs[slot].push_back(id);
      NameByDefault(id, def);
    }
  }
  ForEachInput(op, [&](const SlotDef&, VarId id) {
    if (vars[id].name.empty() && vars[id].producer >= 0) {
      NameByDefault(id, *ops[vars[id].producer].def);
    }
  });
  if (def.type == builtin::kConstant) {
    vars[op.outputs[0][0]].value = op.attrs.Find("value")->values().tensor;
  } else if (def.type == builtin::kRandomKey) {
    next_stream = std::max(next_stream, Info(op).Int("stream") + 1);
  }
  return ops.emplace_back(std::move(op));
}

void Graph::PruneFrom(size_t first, const std::vector<VarId>& keep) {
  std::unordered_set<VarId> needed(keep.begin(), keep.end());
  std::vector<OpNode> kept;
  for (; ops.size() > first; ops.pop_back()) {
    const std::vector<VarId> outputs = AllVars(ops.back().outputs);
    if (std::ranges::any_of(outputs, [&](VarId id) { return needed.contains(id); })) {
      ForEachInput(ops.back(), [&](const SlotDef&, VarId id) { needed.insert(id); });
      kept.push_back(std::move(ops.back()));
    } else {
      for (VarId id : outputs) Remove(id);
    }
  }
  for (auto op = kept.rbegin(); op != kept.rend(); ++op) {
    for (VarId id : AllVars(op->outputs)) vars[id].producer = static_cast<int>(ops.size());
    ops.push_back(std::move(*op));
  }
}

OpInfo Graph::Info(const OpNode& op) const {
  const auto describe = [&](const SlotVars& slots) {
    Arguments arguments(slots.size());
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      for (VarId id : slots[slot]) {
        const VarNode& var = vars[id];
        const bool strided = var.alias && !var.value && !var.alias->window.packed();
        arguments[slot].push_back(
            {var.name, var.type, var.value, strided ? &var.alias->window.strides : nullptr});
      }
    }
    return arguments;
  };
  return {*op.def, op.attrs, describe(op.inputs), describe(op.outputs)};
}

Origin Graph::OriginOf(size_t index) const {
  const OpNode& op = ops[index];
  return !op.origin.type.empty() ? op.origin : Origin{op.def->type, static_cast<int>(index), op.at};
}

std::string Graph::NextPlace(std::string_view type) const {
  if (in_definition()) return StrCat("in ", type, role_ == kScratch ? MadeAt(site) : "");
  return ToString(Origin{type, static_cast<int>(ops.size()), site});
}

VarId Graph::Find(std::string_view name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? -1 : found->second;
}

VarId Graph::Get(std::string_view name) const {
  if (const VarId id = Find(name); id >= 0) return id;
  std::vector<std::string> known;
  for (const auto& [other, id] : names_) known.push_back(other);
  Fail("there is no variable ", Quoted(name), ".", Suggest(name, known));
}

void Graph::Rename(VarId id, std::string_view name) {
  if (role_ == kProgram) {
    if (Find(name) == id) return;
    OPGRAD_REQUIRE(!name.empty(), "a variable's name cannot be empty.");
    OPGRAD_REQUIRE(names_.emplace(name, id).second, "the name ", Quoted(name),
                   " is already in use.");
    names_.erase(vars[id].name);
  }
  vars[id].name = name;
}

void Graph::Unname(VarId id) {
  names_.erase(vars[id].name);
  vars[id].name.clear();
}

std::string Graph::UniqueName(const std::string& stem) const {
  std::string name = stem;
  for (int count = 2; names_.contains(name); ++count) name = StrCat(stem, "@", count);
  return name;
}

std::string Graph::FreshName(std::string_view stem) {
  const auto last = std::find_if(fresh_names_.rbegin(), fresh_names_.rend(),
                                 [&](const Numbered& given) { return given.stem == stem; });
  for (int number = last == fresh_names_.rend() ? 0 : last->number + 1;; ++number) {
    std::string name = StrCat(stem, "_", number);
    const auto next = names_.lower_bound(name);
    const bool taken = (next != names_.end() && next->first.starts_with(name)) ||
                       std::ranges::count(updates, name, &Update::name) > 0;
    if (taken) continue;
    fresh_names_.push_back({std::string(stem), number});
    return name;
  }
}

VarId Graph::Resolve(const Var& var) const {
  const uint64_t stamp = var.graph().vars[var.id()].stamp;
  const bool same = var.id() < vars.size() && vars[var.id()].stamp == stamp;
  OPGRAD_REQUIRE(same, Quoted(var.name()), " belongs to another program.");
  return var.id();
}

void Graph::NameByDefault(VarId id, const OpDef& producer) {
  if (role_ == kProgram) Rename(id, UniqueName(StrCat(producer.type, "@", id)));
}

void Graph::Remove(VarId id) {
  Unname(id);
  vars[id] = {.kind = VarNode::kRemoved};
}

Graph::Transaction::Transaction(Graph& graph)
    : graph_(&graph),
      vars_(graph.vars.size()),
      ops_(graph.ops.size()),
      updates_(graph.updates.size()),
      fresh_names_(graph.fresh_names_.size()),
      next_stream_(graph.next_stream) {}

Graph::Transaction::~Transaction() {
  if (graph_ == nullptr) return;
  graph_->ops.resize(ops_);
  graph_->updates.resize(updates_);
  graph_->fresh_names_.resize(fresh_names_);
  graph_->next_stream = next_stream_;
  for (size_t id = vars_; id < graph_->vars.size(); ++id) graph_->Remove(static_cast<VarId>(id));
}

}  // namespace opgrad
