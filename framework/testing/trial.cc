#include "opgrad/framework/testing/trial.h"

#include <algorithm>

#include "opgrad/framework/graph/apply.h"
#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/testing/layouts.h"

namespace opgrad::testing {
namespace {

struct Layout {
  const char* description;
  Tensor (*copy)(const Tensor&);
};

constexpr Layout kLayouts[] = {
    {"packed", [](const Tensor& tensor) { return tensor.Clone(); }},
    {"in Fortran order", ToFortranOrder},
    {"reversed, with gaps", ToReversedWithGaps},
};

}  // namespace

Vars VarsOf(const SlotVariables& slots) {
  Vars vars;
  for (const SlotVar& slot : slots) vars.push_back(slot.var);
  return vars;
}

Trial::Trial(const Scenario& scenario, const Setting& setting)
    : scenario_(scenario), setting_(setting), use_{&GetOp(scenario.type), scenario.attrs} {
  for (const auto& [name, values] : scenario.inputs) {
    const int index = def().InputIndex(name);
    OPGRAD_REQUIRE(index >= 0, "there is no input ", Quoted(name), ".",
                   Suggest(name, NamesOf(def().inputs)));
    const SlotDef& slot = def().inputs[index];
    const size_t entry = std::ranges::count(use_.inputs, &slot, &OpUse::Input::slot);
    use_.Add(slot, Resolve(values, NameIn(slot, entry), slot));
  }
  program_.set_seed(scenario.seed);
  for (const auto& [slot, name, value] : use_.inputs) {
    inputs_.push_back({slot, name, program_.Input(name, value.shape(), value.dtype())});
    input_values_.push_back({name, value});
    if (slot->dtypes.empty() && IsFloat(value.dtype())) setting_.dtype = value.dtype();
  }
}

DType Trial::DTypeFor(const Values& values, DTypes accepted) const {
  if (values.dtype) return *values.dtype;
  if (values.written.defined() && !IsFloat(values.written.dtype())) return values.written.dtype();
  for (DType dtype : {setting_.dtype, DType::kFloat64, DType::kFloat32}) {
    if (accepted.contains(dtype)) return dtype;
  }
  if (values.written.defined()) return setting_.dtype;
  if (accepted.contains(DType::kInt64)) return DType::kInt64;
  return *std::ranges::find_if(kEveryDType, [&](DType dtype) { return accepted.contains(dtype); });
}

Tensor Trial::Resolve(const Values& values, const std::string& name, const SlotDef& slot) const
    try {
  const DType dtype = DTypeFor(values, slot.dtypes.empty() ? def().dtypes : slot.dtypes);
  if (values.written.defined()) return values.written.Exactly(dtype);
  return RandomTensor({dtype, values.shape}, KeyOf(scenario_.seed).Fold(name),
                      values.range ? values.range : slot.domain);
} catch (...) {
  RethrowAt(name);
}

SlotVariables Trial::AddOp(const Program& program, const Vars& inputs) const {
  const CallSite site(program, scenario_.at);
  const Vars flat = use_.AddTo(program, inputs, /*feed_static=*/true);
  const OpNode& op = program.graph().ops.back();
  SlotVariables outputs;
  for (size_t slot = 0; slot < def().outputs.size(); ++slot) {
    for (size_t i = 0; i < op.outputs[slot].size(); ++i) {
      outputs.push_back(
          {&def().outputs[slot], NameIn(def().outputs[slot], i), flat[outputs.size()]});
    }
  }
  return outputs;
}

SlotVariables Trial::AddOp() const { return AddOp(program_, VarsOf(inputs_)); }

std::vector<const Values*> Trial::Match(const std::vector<SlotValues>& given,
                                        const SlotVariables& vars) {
  std::vector<std::string> slots;
  for (const SlotVar& var : vars) slots.push_back(var.slot->name);
  std::vector<const Values*> matched(vars.size());
  for (const SlotValues& entry : given) {
    const auto has = std::ranges::count(slots, entry.slot);
    const auto wants = std::ranges::count(given, entry.slot, &SlotValues::slot);
    OPGRAD_REQUIRE(has > 0, "values are given for ", Quoted(entry.slot),
                   ", which is not among the slots here.", Suggest(entry.slot, slots));
    OPGRAD_REQUIRE(has == wants, entry.slot, " holds ", has,
                   " variables, but values are given for ", wants, ".");
    size_t next = std::ranges::find(slots, entry.slot) - slots.begin();
    while (matched[next] != nullptr) ++next;
    matched[next] = &entry.values;
  }
  return matched;
}

std::vector<Tensor> Trial::Run(const SlotVariables& fetches) const {
  Executor executor(program_, {}, setting_.executor());
  if (scenario_.prepare) scenario_.prepare(executor);
  std::vector<Tensor> first;
  for (const Layout& layout : kLayouts) {
    std::vector<Feed> feeds;
    for (const auto& [name, value] : input_values_) feeds.push_back({name, layout.copy(value)});
    const std::vector<Tensor> results = executor.Run(feeds, VarsOf(fetches), {.step = 0});
    for (size_t i = 0; i < feeds.size(); ++i) {
      OPGRAD_REQUIRE(Identical(feeds[i].value, input_values_[i].value), "the input ",
                     inputs_[i].name, " was changed.");
    }
    if (first.empty()) first = results;
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string mismatch = Mismatch(results[i], first[i]);
      OPGRAD_REQUIRE(mismatch.empty(), "with feeds ", layout.description,
                     " in place of packed ones, ", fetches[i].name, " ", mismatch);
    }
  }
  return first;
}

void Trial::Compare(const SlotVar& fetch, const Tensor& actual, const Values& expected) const {
  const DTypes accepted = fetch.slot->dtypes.empty() ? DTypes(setting_.dtype) : fetch.slot->dtypes;
  const TensorType type{DTypeFor(expected, accepted), expected.shape};
  OPGRAD_REQUIRE(actual.type() == type, fetch.name, " is ", actual.type(), ", but should be ", type,
                 ".");
  OPGRAD_REQUIRE(Compatible(fetch.var.shape(), type.shape), fetch.name, " is ", type,
                 ", but was inferred to be ", fetch.var.type(), ".");
  if (!expected.written.defined()) return;
  std::optional<Tolerance> tolerance = scenario_.tolerance;
  if (!tolerance && def().tolerance) tolerance = {*def().tolerance, *def().tolerance};
  const std::string mismatch = Mismatch(actual, expected.written.Exactly(type.dtype), tolerance);
  OPGRAD_REQUIRE(mismatch.empty(), fetch.name, " ", mismatch);
}

}  // namespace opgrad::testing
