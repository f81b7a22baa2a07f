#include "opgrad/framework/testing/scenario.h"

#include <algorithm>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/core/instruction_set.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/testing/trial.h"

namespace opgrad::testing {
namespace {

template <typename Check>
CheckResult Attempt(const Scenario& scenario, const Setting& setting, const Check& check) {
  CheckResult result;
  try {
    result = check(Trial(scenario, setting));
  } catch (const std::exception& error) {
    result = {.verdict = CheckResult::kFailed, .message = error.what()};
  }
  if (!result) {
    result.message = StrCat(scenario.type, " on ", setting, ", ", InstructionSet(), ", seed ",
                            scenario.seed, ": ", result.message);
  }
  return result;
}

// Whether one of `names` stands for `var`, alone or as part of its slot.
bool IsNamed(const std::vector<std::string>& names, const SlotVar& var) {
  return std::ranges::count(names, var.name) + std::ranges::count(names, var.slot->name) > 0;
}

void RequireAmong(const std::vector<std::string>& names, const SlotVariables& vars,
                  std::string_view kind) {
  for (const std::string& name : names) {
    OPGRAD_REQUIRE(std::ranges::any_of(vars, [&](auto& var) { return IsNamed({name}, var); }),
                   "there is no ", kind, " ", Quoted(name), ".", Suggest(name, NamesOf(vars)));
  }
}

bool GetsGradient(const SlotVar& input, const GradChoice& choice) {
  return IsFloat(input.var.dtype()) && !input.slot->Is(kNoGradient) &&
         !IsNamed(choice.no_grad_set, input);
}

SlotVariables DifferentiatedInputs(const Trial& trial, const GradChoice& choice) {
  RequireAmong(choice.no_grad_set, trial.inputs(), "input");
  SlotVariables inputs = trial.inputs();
  std::erase_if(inputs, [&](const SlotVar& input) { return !GetsGradient(input, choice); });
  OPGRAD_REQUIRE(!inputs.empty(), "no input gets a gradient, so there is nothing to check. ",
                 "Numbers without a decimal point are integers.");
  return inputs;
}

SlotVariables DifferentiatedOutputs(SlotVariables outputs, const GradChoice& choice) {
  RequireAmong(choice.outputs, outputs, "output");
  std::erase_if(outputs, [&](const SlotVar& output) {
    return !IsFloat(output.var.dtype()) || output.slot->Is(kIntermediate) ||
           !(choice.outputs.empty() || IsNamed(choice.outputs, output));
  });
  OPGRAD_REQUIRE(!outputs.empty(), "no output has a gradient, so there is nothing to check.");
  return outputs;
}

// One for each of `outputs`, undefined where the scenario gives none.
std::vector<Tensor> OutputGradients(const Scenario& scenario, const Trial& trial,
                                    const SlotVariables& outputs) {
  std::vector<Tensor> gradients;
  for (const Values* given : Trial::Match(scenario.output_gradients, outputs)) {
    const auto& [slot, name, var] = outputs[gradients.size()];
    gradients.push_back(
        given ? trial.Resolve(*given, StrCat(name, kGradSuffix), *slot).As(var.dtype()) : Tensor());
  }
  return gradients;
}

// Runs the backward pass, and compares the gradients that the scenario states.
void RunBackward(const Scenario& scenario, const Trial& trial, const GradChoice& choice) {
  SlotVariables gradients = DifferentiatedInputs(trial, choice);
  const SlotVariables outputs = DifferentiatedOutputs(trial.AddOp(), choice);
  const std::vector<Tensor> values = trial.Run(outputs);
  GradOptions options;
  for (const Tensor& given : OutputGradients(scenario, trial, outputs)) {
    const size_t index = options.grad_outputs.size();
    const Tensor seed = given.defined() ? given : Tensor::Full(values[index].shape(), 1);
    const Var& output = outputs[index].var;
    options.grad_outputs.push_back(output.program().Constant(seed, output.dtype()));
  }
  const Vars derived = Grad(VarsOf(outputs), VarsOf(gradients), options);
  for (size_t i = 0; i < derived.size(); ++i) {
    gradients[i].name += kGradSuffix;
    gradients[i].var = derived[i];
  }
  const std::vector<const Values*> expected = Trial::Match(scenario.gradients, gradients);
  const std::vector<Tensor> actual = trial.Run(gradients);
  for (size_t i = 0; i < actual.size(); ++i) {
    if (expected[i] != nullptr) trial.Compare(gradients[i], actual[i], *expected[i]);
  }
}

CheckResult CompareWithDifferences(decltype(CheckBackward) check, const Scenario& scenario,
                                   const Setting& setting, const Trial& trial,
                                   const GradChoice& choice) {
  DifferentiatedInputs(trial, choice);
  GradientCheckOptions options{.seed = scenario.seed,
                               .executor = setting.executor(),
                               .output_gradients = OutputGradients(
                                   scenario, trial, DifferentiatedOutputs(trial.AddOp(), choice)),
                               .tolerance = trial.def().tolerance,
                               .prepare = scenario.prepare};
  for (const SlotVar& input : trial.inputs()) {
    if (IsFloat(input.var.dtype()) && !GetsGradient(input, choice)) {
      options.excluded.push_back(input.name);
    }
  }
  const auto function = [&](const Program& program, const Vars& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (IsNamed(choice.no_grad_set, trial.inputs()[i])) inputs[i].set_stop_gradient(true);
    }
    return VarsOf(DifferentiatedOutputs(trial.AddOp(program, inputs), choice));
  };
  return check(function, trial.input_values(), options);
}

std::vector<Tensor> CallReference(const Scenario& scenario, const Trial& trial) {
  std::vector<Tensor> inputs;
  for (const auto& [name, value] : trial.input_values()) {
    inputs.push_back(IsFloat(value.dtype()) ? value.As(DType::kFloat64) : value);
  }
  return scenario.reference(inputs);
}

}  // namespace

Values::Values(const Literal& literal, std::optional<DType> dtype)
    : written(literal.ToTensor()), shape(written.shape()), dtype(dtype) {}

bool Applies(const Scenario& scenario, const Setting& setting) {
  const OpDef* def = FindOp(scenario.type);
  if (def == nullptr || def->dtypes.contains(setting.dtype)) return true;
  return !def->dtypes.contains(DType::kFloat32) && !def->dtypes.contains(DType::kFloat64);
}

CheckResult CheckOutput(const Scenario& scenario, const Setting& setting) {
  return Attempt(scenario, setting, [&](const Trial& trial) {
    OPGRAD_REQUIRE(!scenario.outputs.empty() || scenario.reference,
                   "nothing is expected. Give an output or a reference function.");
    const SlotVariables outputs = trial.AddOp();
    const std::vector<const Values*> expected = Trial::Match(scenario.outputs, outputs);
    const std::vector<Tensor> actual = trial.Run(outputs);
    for (size_t i = 0; i < actual.size(); ++i) {
      if (expected[i] != nullptr) trial.Compare(outputs[i], actual[i], *expected[i]);
    }
    if (!scenario.reference) return CheckResult();
    const std::vector<Tensor> computed = CallReference(scenario, trial);
    OPGRAD_REQUIRE(computed.size() == actual.size(), "it has ", actual.size(),
                   " outputs, but the reference function gives ", computed.size(), ".");
    for (size_t i = 0; i < actual.size(); ++i) {
      Values values = computed[i];
      if (values.dtype == DType::kFloat64) values.dtype.reset();
      trial.Compare(outputs[i], actual[i], values);
    }
    return CheckResult();
  });
}

CheckResult CheckGrad(const Scenario& scenario, const Setting& setting, const GradChoice& choice) {
  return Attempt(scenario, setting, [&](const Trial& trial) {
    RunBackward(scenario, trial, choice);
    if (!scenario.gradients.empty()) return CheckResult();
    return CompareWithDifferences(CheckBackward, scenario, setting, trial, choice);
  });
}

CheckResult CheckSecondOrder(const Scenario& scenario, const Setting& setting,
                             const GradChoice& choice) {
  return Attempt(scenario, setting, [&](const Trial& trial) {
    CheckResult result =
        CompareWithDifferences(CheckDoubleBackward, scenario, setting, trial, choice);
    if (result) result = CompareWithDifferences(CheckForwardMode, scenario, setting, trial, choice);
    return result;
  });
}

CheckResult CheckError(const Scenario& scenario, const Setting& setting, std::string_view text) {
  return Attempt(scenario, setting, [&](const Trial& trial) -> CheckResult {
    try {
      trial.Run(trial.AddOp());
    } catch (const Error& error) {
      OPGRAD_REQUIRE(std::string_view(error.what()).find(text) != std::string_view::npos,
                     "its error should hold ", Quoted(text), ", but is: ", error.what());
      return {};
    }
    Fail("it should be refused with ", Quoted(text), ", but it ran.");
  });
}

}  // namespace opgrad::testing
