#include "opgrad/framework/testing/instance.h"

#include <algorithm>
#include <limits>

#include "opgrad/framework/graph/graph.h"

namespace opgrad::testing {
namespace {

Vars DeclareInputs(const Program& program, const NamedTensors& inputs,
                   const GradientCheckOptions& options) {
  program.set_seed(options.seed);
  Vars vars;
  for (const auto& [name, value] : inputs) {
    OPGRAD_REQUIRE(value.defined(), "the input ", Quoted(name), " holds nothing.");
    const Shape unknown(std::vector<int64_t>(value.rank(), kUnknown));
    vars.push_back(
        program.Input(name, options.unknown_sizes ? unknown : value.shape(), value.dtype()));
  }
  return vars;
}

}  // namespace

Instance::Instance(const Function& function, const NamedTensors& inputs,
                   const GradientCheckOptions& options)
    : leaves_(DeclareInputs(program_, inputs, options)),
      outputs_(function(program_, leaves_)),
      executor_(program_, {}, options.executor) {
  if (options.prepare) options.prepare(executor_);
  for (const NamedTensor& input : inputs) values_.push_back(input.value.Packed());
  Graph& graph = program_.graph();
  for (VarId id = 0; id < graph.vars.size(); ++id) {
    if (graph.vars[id].kind != VarNode::kState) continue;
    leaves_.push_back(graph.Handle(id));
    values_.push_back(executor_.scope().Get(graph.vars[id].name));
  }
  std::vector<std::string> names;
  for (int i = 0; i < leaves_.size(); ++i) {
    const Var& leaf = leaves_[i];
    names.push_back(leaf.name());
    if (!IsFloat(leaf.dtype()) || (i >= inputs.size() && !graph.vars[leaf.id()].trainable))
      continue;
    (IsExcluded(leaf, options.excluded) ? excluded_ : checked_).push_back(i);
  }
  for (const std::string& name : options.excluded) {
    OPGRAD_REQUIRE(std::ranges::count(names, name) > 0, "there is no input or parameter ",
                   Quoted(name), " to exclude.", Suggest(name, names));
  }
}

void Instance::TakeValuesOf(const Instance& other) {
  OPGRAD_REQUIRE(leaves_.size() == other.leaves_.size(), "the function's state depends on dtypes.");
  for (size_t i = 0; i < leaves_.size(); ++i) values_[i] = other.values_[i].As(leaves_[i].dtype());
}

bool Instance::HasFloat32() const {
  const Graph& graph = program_.graph();
  std::vector<bool> depends(graph.vars.size());
  for (int leaf : checked_) depends[leaves_[leaf].id()] = true;
  for (const OpNode& op : graph.ops) {
    bool reached = false;
    ForEachInput(op, [&](const SlotDef& slot, VarId id) {
      reached |= depends[id] && !slot.Is(kShapeOnly) && IsFloat(graph.vars[id].type.dtype);
    });
    for (VarId id : AllVars(op.outputs)) depends[id] = reached;
  }
  for (VarId id = 0; id < graph.vars.size(); ++id) {
    if (depends[id] && graph.vars[id].type.dtype == DType::kFloat32) return true;
  }
  return false;
}

Var Instance::InputLike(const Var& var) const {
  return program_.Input(program_.FreshName("direction"), var.shape(), var.dtype());
}

std::vector<Tensor> Instance::Run(const Vars& fetches, const std::vector<Tensor>& values,
                                  std::vector<Feed> feeds) {
  for (size_t i = 0; i < leaves_.size(); ++i) feeds.push_back({leaves_[i], values[i]});
  return executor_.Run(feeds, fetches, {.updates = std::vector<std::string>(), .step = 0});
}

bool IsExcluded(const Var& leaf, const std::vector<std::string>& excluded) {
  return leaf.stop_gradient() || std::ranges::count(excluded, leaf.name()) > 0;
}

std::vector<Tensor> UnevenGradients(const std::vector<Tensor>& outputs, RandomKey key) {
  std::vector<Tensor> gradients(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!IsFloat(outputs[i].dtype())) continue;
    std::vector<double> values =
        RandomTensor(outputs[i].type(), key.Fold(i), Interval{-1, 1}).ToVector();
    for (double& value : values) value += value < 0 ? -0.5 : 0.5;
    gradients[i] = Tensor::FromVector(values, outputs[i].shape()).As(outputs[i].dtype());
  }
  return gradients;
}

std::vector<Tensor> Jittered(std::vector<Tensor> values, RandomKey key) {
  for (Tensor& value : values) {
    key = key.Fold(1);
    if (!value.defined() || !IsFloat(value.dtype())) continue;
    value = value.Clone();
    VisitDType<kFloats>(value.dtype(), [&]<typename T>() {
      std::vector<T> noise(value.count());
      DrawUniform(key, 0, value.count(), noise.data());
      T* const data = value.mutable_data<T>();
      for (int64_t i = 0; i < value.count(); ++i) {
        data[i] *= 1 + (4 * noise[i] - 2) * std::numeric_limits<T>::epsilon();
      }
    });
  }
  return values;
}

}  // namespace opgrad::testing
