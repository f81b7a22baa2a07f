#include "opgrad/framework/testing/op_use.h"

#include <algorithm>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/testing/instance.h"

namespace opgrad::testing {

std::string BlamedSlot(std::string name) {
  const size_t at = name.find(kGradSuffix);
  return at == std::string::npos ? name : name.erase(at, kGradSuffix.size());
}

void RequireMatch(std::string_view context, const std::string& name, const std::string& mismatch) {
  if (!mismatch.empty())
    throw SlotError(BlamedSlot(name), StrCat(context, ", ", name, " ", mismatch));
}

std::string NameIn(const SlotDef& slot, size_t index) {
  return slot.Is(kDuplicable) ? StrCat(slot.name, "[", index, "]") : slot.name;
}

void OpUse::Add(const SlotDef& slot, const Tensor& value) {
  const size_t index = std::ranges::count(inputs, &slot, &Input::slot);
  // A slot that takes one variable but is given more is the op's to refuse, so names must differ.
  const std::string name = index == 0 ? NameIn(slot, 0) : StrCat(slot.name, "[", index, "]");
  inputs.insert(std::ranges::upper_bound(inputs, &slot, {}, &Input::slot), {&slot, name, value});
}

std::vector<Tensor> OpUse::values() const {
  std::vector<Tensor> values;
  for (const Input& input : inputs) values.push_back(input.value);
  return values;
}

bool OpUse::Has(DType dtype) const {
  return std::ranges::any_of(inputs, [=](const Input& in) { return in.value.dtype() == dtype; });
}

std::vector<int> OpUse::Differentiable() const {
  std::vector<int> indices;
  for (int i = 0; i < inputs.size() && !def->not_differentiable; ++i) {
    if (IsFloat(inputs[i].value.dtype()) && !inputs[i].slot->Is(kNoGradient)) indices.push_back(i);
  }
  return indices;
}

Vars OpUse::AddTo(const Program& program, const Vars& vars, bool feed_static) const {
  // Messages name the record, which is where a sample was written.
  const CallSite site(program, def->location);
  std::vector<Vars> slots(def->inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool constant = inputs[i].slot->Is(kStatic) && !feed_static;
    slots[inputs[i].slot - def->inputs.data()].push_back(
        constant ? program.Constant(inputs[i].value, vars[i].dtype()) : vars[i]);
  }
  return ApplyAll(program, def->type, {slots.begin(), slots.end()}, attrs);
}

std::vector<Shape> DeclaredShapes(const OpUse& use, const std::function<bool(size_t, int)>& hide) {
  std::vector<Shape> shapes;
  for (const OpUse::Input& input : use.inputs) {
    Shape shape = input.value.shape();
    for (int axis = 0; axis < shape.rank() && !input.slot->Is(kStatic); ++axis) {
      if (hide(shapes.size(), axis)) shape[axis] = kUnknown;
    }
    shapes.push_back(shape);
  }
  return shapes;
}

std::vector<int> DifferentiableOutputs(const Program& program) {
  const Graph& graph = program.graph();
  const OpNode& op = graph.ops.back();
  std::vector<int> indices;
  int index = 0;
  for (size_t slot = 0; slot < op.outputs.size(); ++slot) {
    for (VarId id : op.outputs[slot]) {
      if (IsFloat(graph.vars[id].type.dtype) && !op.def->outputs[slot].Is(kIntermediate)) {
        indices.push_back(index);
      }
      ++index;
    }
  }
  return indices;
}

UseProgram::UseProgram(const OpUse& use, const OpCheckOptions& options,
                       const std::optional<std::vector<Shape>>& declared)
    : options_(options), values_(use.values()) {
  program_.set_seed(options.seed);
  for (const auto& [slot, name, value] : use.inputs) {
    const Shape& shape = declared ? (*declared)[inputs_.size()] : value.shape();
    inputs_.push_back(program_.Input(name, shape, value.dtype()));
  }
  fed_ = inputs_;
  outputs_ = use.AddTo(program_, inputs_, declared.has_value());
  differentiable_outputs_ = DifferentiableOutputs(program_);
  const SlotVars& slots = program_.graph().ops.back().outputs;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    for (size_t i = 0; i < slots[slot].size(); ++i) {
      output_names_.push_back(NameIn(use.def->outputs[slot], i));
    }
  }
}

Vars UseProgram::AddGradients(const std::vector<Tensor>& gradients,
                              const std::vector<int>& wanted) {
  Vars outputs;
  GradOptions backward;
  for (int i : differentiable_outputs_) {
    if (!gradients[i].defined()) continue;
    const Var& output = outputs.emplace_back(outputs_[i]);
    fed_.push_back(program_.Input(program_.FreshName("dy"), output.shape(), output.dtype()));
    values_.push_back(gradients[i]);
    backward.grad_outputs.push_back(fed_.back());
  }
  return Grad(outputs, Pick(inputs_, wanted), backward);
}

std::vector<Tensor> UseProgram::Run(const Vars& fetches, const ExecutorOptions& where,
                                    const std::optional<RandomKey>& jitter, int64_t step) const {
  Executor executor(program_, {}, where);
  for (const auto& host : options_.hosts) executor.Bind(host);
  const std::vector<Tensor> values = jitter ? Jittered(values_, *jitter) : values_;
  std::vector<Feed> feeds;
  for (size_t i = 0; i < fed_.size(); ++i) feeds.push_back({fed_[i], values[i]});
  return executor.Run(feeds, fetches, {.step = step});
}

}  // namespace opgrad::testing
