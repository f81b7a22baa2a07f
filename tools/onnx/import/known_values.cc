#include "opgrad/tools/onnx/import/known_values.h"

#include <algorithm>

#include "opgrad/framework/runtime/executor.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad::onnx {
namespace {

constexpr int64_t kMostFollowed = 64;
constexpr int64_t kMostSizes = 1 << 16;

bool IsSmall(const VarNode& var) {
  return var.type.shape.known() && var.type.shape.count() <= kMostFollowed;
}

bool GivesSizes(const OpDef& def) { return def.type == "shape_of" || def.type == "size_of"; }

// Whether each element of the results is one of those in the first slot.
bool OnlyMoves(const OpDef& def) {
  return def.view || def.windows != nullptr || def.type == "gather" || def.type == "concat";
}

Tensor Tags(const Shape& shape, int64_t tag) { return Tensor::Full(shape, tag, DType::kInt64); }

}  // namespace

bool KnownValues::HasOnly(VarId id, int64_t tag) const {
  return std::ranges::all_of(partials_.at(id).tags.ToVector<int64_t>(),
                             [&](int64_t other) { return other == tag; });
}

const KnownValues::Partial& KnownValues::Follow(VarId id) {
  const Graph& graph = program_.graph();
  std::set<int> ops;
  for (std::vector<VarId> pending = {id}; !pending.empty();) {
    const VarId next = pending.back();
    pending.pop_back();
    const VarNode& var = graph.vars[next];
    if (!IsSmall(var) || partials_.contains(next)) continue;
    // Ones stand in for what is unknown, since they can divide.
    partials_[next] = {var.value ? *var.value : Tensor::Full(var.type.shape, 1, var.type.dtype),
                       Tags(var.type.shape, var.value ? kKnown : kOpaque)};
    if (var.value || var.producer < 0 || !ops.insert(var.producer).second) continue;
    ForEachInput(graph.ops[var.producer], [&](const SlotDef& slot, VarId input) {
      if (!slot.Is(kShapeOnly)) pending.push_back(input);
    });
  }
  for (int index : ops) FollowOp(graph.ops[index]);
  return partials_.at(id);
}

KnownValues::Partial KnownValues::SizesOfInput(const OpNode& op) {
  const Graph& graph = program_.graph();
  const VarId x = op.inputs[0][0];
  const Shape &shape = graph.vars[x].type.shape, &result = graph.vars[op.outputs[0][0]].type.shape;
  const int first =
      result.rank() == 0 ? NormalizeAxis(graph.Info(op).Int("axis"), shape.rank()) : 0;
  std::vector<int64_t> values, tags;
  for (int axis = first; axis < first + result.count(); ++axis) {
    const bool known = shape[axis] != kUnknown;
    values.push_back(known ? shape[axis] : 1);
    tags.push_back(known ? kKnown : std::ssize(tagged_sizes_));
    if (!known) tagged_sizes_.emplace_back(x, axis);
  }
  return {Tensor::FromVector(values, result), Tensor::FromVector(tags, result)};
}

void KnownValues::FollowOp(const OpNode& op) {
  const Graph& graph = program_.graph();
  const OpDef& def = *op.def;
  const std::vector<VarId> outputs = AllVars(op.outputs);
  if (GivesSizes(def)) {
    partials_[outputs[0]] = SizesOfInput(op);
    return;
  }
  const auto is_small = [&](VarId id) { return IsSmall(graph.vars[id]); };
  bool followable = !def.impure && std::ranges::all_of(outputs, is_small);
  bool all_known = true, all_opaque = true, moves = OnlyMoves(def);
  ForEachInput(op, [&](const SlotDef& slot, VarId id) {
    followable &= slot.Is(kShapeOnly) ? graph.vars[id].type.shape.known() : is_small(id);
    if (!followable || slot.Is(kShapeOnly)) return;
    const bool known = HasOnly(id, kKnown);
    all_known &= known;
    all_opaque &= HasOnly(id, kOpaque);
    moves &= known || &slot == def.inputs.data();
    followable &= known || !slot.Is(kStatic);
  });
  if (!followable || !(all_known || (!all_opaque && (moves || def.elementwise)))) return;
  try {
    const std::vector<Tensor> results = Evaluate(op, moves || all_known);
    for (size_t i = 0; i < outputs.size(); ++i) {
      partials_[outputs[i]] = {
          results[i], all_known ? Tags(results[i].shape(), kKnown) : results[outputs.size() + i]};
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a run that needs it will fail so too.
  }
}

// Gives the op's outputs, and then their tags.
std::vector<Tensor> KnownValues::Evaluate(const OpNode& op, bool moves_tags) {
  const Program scratch;
  const auto constant = [&](const Tensor& tensor) {
    return scratch.Constant(tensor, tensor.dtype());
  };
  std::vector<Operands> inputs;
  std::vector<Vars> tags(op.inputs.size());
  for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
    Vars vars;
    for (VarId id : op.inputs[slot]) {
      if (op.def->inputs[slot].Is(kShapeOnly)) {
        const TensorType& type = program_.graph().vars[id].type;
        vars.push_back(scratch.Input(scratch.FreshName("like"), type.shape, type.dtype));
        continue;
      }
      vars.push_back(constant(partials_.at(id).values));
      if (!op.def->inputs[slot].Is(kStatic)) tags[slot].push_back(constant(partials_.at(id).tags));
    }
    inputs.emplace_back(vars);
  }
  Vars results = ApplyAll(scratch, op.def->type, inputs, op.attrs);
  if (!moves_tags) {
    Var tag = FillConstant(scratch, results[0].sizes(), kKnown, DType::kInt64);
    for (const Vars& slot : tags) {
      for (const Var& input : slot) tag = Where(Equal(input, kKnown), tag, kOpaque);
    }
    results.push_back(tag);
  } else if (OnlyMoves(*op.def)) {
    std::vector<Operands> moved = {tags[0]};
    for (size_t slot = 1; slot < inputs.size(); ++slot) moved.push_back(inputs[slot]);
    for (const Var& tag : ApplyAll(scratch, op.def->type, moved, op.attrs)) results.push_back(tag);
  }
  return Executor(scratch, {}, {.backend = Backend::kReference, .threads = 1}).Run({}, results);
}

std::optional<Tensor> KnownValues::Find(const Var& var) {
  const VarNode& node = var.graph().vars[var.id()];
  if (node.value) return *node.value;
  if (!IsSmall(node)) return std::nullopt;
  const Tensor values = Follow(var.id()).values;
  return HasOnly(var.id(), kKnown) ? std::optional(values) : std::nullopt;
}

std::set<std::string> KnownValues::InputsBehind(const Var& var, std::string_view what) const {
  const Graph& graph = program_.graph();
  std::set<std::string> inputs;
  std::set<VarId> seen;
  for (std::vector<VarId> pending = {var.id()}; !pending.empty();) {
    const VarNode& node = graph.vars[pending.back()];
    pending.pop_back();
    if (node.kind == VarNode::kInput) inputs.insert(node.name);
    OPGRAD_REQUIRE(node.kind != VarNode::kState || sample_ != nullptr, what,
                   " must be known at import, but depend on the weight ", Quoted(node.name), ".");
    if (node.producer < 0) continue;
    const OpNode& op = graph.ops[node.producer];
    OPGRAD_REQUIRE(!op.def->impure, what, " must be known at import, but can differ in each run.");
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      const bool matters = !slot.Is(kShapeOnly) || !graph.vars[id].type.shape.known();
      if (matters && seen.insert(id).second) pending.push_back(id);
    });
  }
  return inputs;
}

Tensor KnownValues::Require(const Var& var, std::string_view what) {
  if (std::optional<Tensor> value = Find(var)) return *value;
  std::vector<Feed> feeds;
  for (const std::string& name : InputsBehind(var, what)) {
    OPGRAD_REQUIRE(sample_ != nullptr, what, " must be known at import, but the input ",
                   Quoted(name), " decides. Give that input's shape or value when importing.");
    sample_->read.insert(name);
    feeds.push_back({name, sample_->feeds.at(name)});
  }
  // Later values often build on this one, as a loop's condition does.
  Tensor value = Executor(program_).Run(feeds, {var}, Updates({}))[0];
  if (IsSmall(var.graph().vars[var.id()]))
    partials_[var.id()] = {value, Tags(value.shape(), kKnown)};
  return value;
}

int64_t KnownValues::Require(const Size& size, std::string_view what) {
  return size.known() ? size.value() : Require(size.var(), what).item<int64_t>();
}

Sizes KnownValues::SizesIn(const Var& var) {
  OPGRAD_REQUIRE(kIndices.contains(var.dtype()) && var.rank() <= 1, Quoted(var.name()), " is ",
                 var.type(), "; it must be a vector of integers.");
  const int64_t count = Require(var.count(), "the length of " + Quoted(var.name()));
  OPGRAD_REQUIRE(count <= kMostSizes, Quoted(var.name()), " holds ", count, " sizes: too many.");
  if (const std::optional<Tensor> value = Find(var)) return ToSizes(value->ToVector<int64_t>());
  std::vector<int64_t> values, tags(count, kOpaque);
  if (IsSmall(var.graph().vars[var.id()])) {
    values = Follow(var.id()).values.ToVector<int64_t>();
    tags = Follow(var.id()).tags.ToVector<int64_t>();
  }
  Sizes sizes;
  for (int64_t i = 0; i < count; ++i) {
    if (tags[i] == kKnown) {
      sizes.emplace_back(values[i]);
    } else if (tags[i] == kOpaque) {
      sizes.emplace_back(var.rank() == 0 ? var : Gather(var, i));
    } else {
      const auto [x, axis] = tagged_sizes_[tags[i]];
      sizes.push_back(SizeOf(var.graph().Handle(x), axis));
    }
  }
  return sizes;
}

Size KnownValues::SizeOf(const Var& x, int64_t axis) {
  const std::pair key(x.id(), NormalizeAxis(axis, x.rank()));
  if (!sizes_.contains(key)) sizes_.emplace(key, x.size(axis));
  return sizes_.at(key);
}

}  // namespace opgrad::onnx
