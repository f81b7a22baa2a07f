#include "opgrad/framework/testing/use_checks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/testing/instance.h"
#include "opgrad/framework/testing/realize.h"

namespace opgrad::testing {
namespace {

// Examples are written with about six digits.
constexpr Tolerance kExampleTolerance{.relative = 1e-5, .absolute = 1e-6};

bool IsFinite(const Tensor& tensor) {
  return std::ranges::all_of(tensor.ToVector(), [](double value) { return std::isfinite(value); });
}

void CompareRuns(const std::vector<KernelRun>& runs, const UseProgram& program,
                 Expected& expected) {
  for (const KernelRun& run : runs) {
    try {
      if (run.error) std::rethrow_exception(run.error);
    } catch (...) {
      RethrowAt(run.context);
    }
    for (size_t i = 0; i < run.outputs.size(); ++i) {
      if (!run.outputs[i].defined()) continue;
      RequireMatch(run.context, program.output_names()[i], expected.Mismatch(i, run.outputs[i]));
    }
  }
}

// The use with each SizesAttr given through its slot instead, if it has one.
std::optional<OpUse> WithSizesAsInputs(const OpUse& use) {
  OpUse changed{use.def, {}, use.inputs};
  for (const auto& [name, value] : use.attrs) {
    const auto slot = std::ranges::find(use.def->inputs, name, &SlotDef::sizes_attr);
    if (slot == use.def->inputs.end()) {
      changed.attrs.Set(name, value);
      continue;
    }
    const std::vector<int64_t> sizes = value.As(ListOf(AttrType::kInt)).values().ints;
    changed.Add(*slot, Tensor::FromVector(sizes, {std::ssize(sizes)}));
  }
  if (changed.inputs.size() == use.inputs.size()) return {};
  return changed;
}

// Refusing -1 on purpose differs from mistaking it for a size only in what the message says.
bool AsksForKnownSize(const Error& error) {
  const std::string_view message = error.what();
  return message.find("known") != std::string::npos ||
         message.find("Declare") != std::string::npos ||
         message.find("depend on the feed") != std::string::npos;
}

}  // namespace

UseChecks::UseChecks(const OpUse& use, const OpCheckOptions& options)
    : use_(use),
      options_(options),
      program_(use, options),
      kernel_runs_(RunKernels(use, options)),
      outputs_(use, program_, program_.outputs()) {
  if (program_.differentiable_outputs().empty()) return;
  wanted_ = use.Differentiable();
  every_.resize(wanted_.size());
  std::iota(every_.begin(), every_.end(), 0);
}

bool UseChecks::OutputsAreFinite() const {
  return std::ranges::all_of(outputs_.values(), IsFinite);
}

bool UseChecks::OutputsAreAllNaN() const {
  bool any = false;
  for (int output : program_.differentiable_outputs()) {
    for (double value : outputs_.values()[output].ToVector()) {
      if (!std::isnan(value)) return false;
      any = true;
    }
  }
  return any;
}

bool UseChecks::Example(const std::vector<CaseTensor>& stated) const {
  const std::vector<std::string>& names = program_.output_names();
  Tolerance tolerance = kExampleTolerance;
  tolerance.relative = std::max(tolerance.relative, use_.def->tolerance.value_or(0));
  std::vector<std::pair<size_t, Tensor>> expected;
  for (const SlotDef& slot : use_.def->outputs) {
    size_t count = 0;
    for (const CaseTensor& tensor : stated) {
      if (tensor.slot != slot.name) continue;
      const std::string name = NameIn(slot, count++);
      const size_t at = std::ranges::find(names, name) - names.begin();
      if (at == names.size()) throw SlotError(name, StrCat("the op gives no ", name, "."));
      const Tensor& actual = outputs_.values()[at];
      if (actual.shape() != tensor.shape) {
        throw SlotError(name, StrCat(name, " is ", actual.shape(), ", not ", tensor.shape, "."));
      }
      if (!tensor.values.defined()) continue;
      const std::optional<Tensor> fitted = Fitted(tensor.values, actual.dtype());
      if (!fitted) return false;
      expected.emplace_back(at, *fitted);
    }
    const std::string extra = NameIn(slot, count);
    if (count > 0 && slot.Is(kDuplicable) && std::ranges::count(names, extra) > 0) {
      throw SlotError(extra, StrCat("the op also gives ", extra, "."));
    }
  }
  for (Backend backend : {Backend::kReference, options_.backend}) {
    const std::vector<Tensor> actual = program_.Run(program_.outputs(), {backend, 1});
    for (const auto& [at, values] : expected) {
      RequireMatch(StrCat("on the ", backend, " back end"), names[at],
                   Mismatch(actual[at], values, tolerance));
    }
  }
  return true;
}

void UseChecks::CompareOutputs(const std::string& context, const std::vector<Tensor>& actual) {
  for (size_t i = 0; i < actual.size(); ++i) {
    RequireMatch(context, program_.output_names()[i], outputs_.Mismatch(i, actual[i]));
  }
}

void UseChecks::Kernels() {
  CompareRuns(kernel_runs_, program_, outputs_);
  CompareOutputs(StrCat("on the ", options_.backend, " back end"),
                 program_.Run(program_.outputs(), Where(options_.threads)));
}

void UseChecks::AddGradients() {
  output_gradients_ = UnevenGradients(outputs_.values(), KeyOf(options_.seed).Fold("dy"));
  gradient_vars_ = program_.AddGradients(output_gradients_, wanted_);
}

// The `_grad` operator's kernels run on guarded memory before the reference runs them.
void UseChecks::GradientKernels() {
  Graph& graph = program_.program().graph();
  for (const OpNode& op : graph.ops) {
    if (op.def->forward != use_.def) continue;
    const std::vector<Tensor> values = program_.Run(graph.Handles(AllVars(op.inputs)), kReference);
    OpUse grad{op.def, op.attrs};
    ForEachInput(op,
                 [&](const SlotDef& slot, VarId) { grad.Add(slot, values[grad.inputs.size()]); });
    const std::vector<KernelRun> runs = RunKernels(grad, options_);
    const UseProgram alone(grad, options_);
    Expected expected(grad, alone, alone.outputs());
    CompareRuns(runs, alone, expected);
  }
  gradients_.emplace(use_, program_, gradient_vars_);
  CompareGradients(StrCat("on the ", options_.backend, " back end"),
                   program_.Run(gradient_vars_, Where(options_.threads)), every_);
}

void UseChecks::CompareGradients(const std::string& context, const std::vector<Tensor>& actual,
                                 const std::vector<int>& subset) {
  for (size_t i = 0; i < subset.size(); ++i) {
    RequireMatch(context, StrCat(use_.inputs[wanted_[subset[i]]].name, kGradSuffix),
                 gradients_->Mismatch(subset[i], actual[i]));
  }
}

void UseChecks::RunDeclared(const OpUse& use, const std::vector<Shape>& shapes) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < shapes.size(); ++i)
    parts.push_back(StrCat(use.inputs[i].name, " ", shapes[i]));
  const std::string context = "with inputs declared as " + Join(parts);
  std::optional<UseProgram> declared;
  try {
    declared.emplace(use, options_, shapes);
  } catch (const Error& error) {
    OPGRAD_REQUIRE(AsksForKnownSize(error), context, ": ", error.what(),
                   " Allow for sizes of -1, or say that they must be known.");
    needs_sizes_ = true;
    return;
  }
  std::vector<Tensor> actual, actual_gradients;
  try {
    OPGRAD_REQUIRE(declared->outputs().size() == program_.outputs().size(),
                   "the number of outputs changes.");
    actual = declared->Run(declared->outputs(), Where());
    if (gradients_) {
      actual_gradients =
          declared->Run(declared->AddGradients(output_gradients_, use.Differentiable()), Where());
    }
  } catch (...) {
    RethrowAt(context);
  }
  CompareOutputs(context, actual);
  if (gradients_) CompareGradients(context, actual_gradients, every_);
}

void UseChecks::UnknownSizes() {
  std::vector<std::vector<Shape>> patterns;
  const auto add = [&](const std::function<bool(size_t, int)>& hide) {
    const std::vector<Shape> shapes = DeclaredShapes(use_, hide);
    if (std::ranges::count(patterns, shapes) == 0) patterns.push_back(shapes);
  };
  add([](size_t, int) { return true; });
  add([](size_t, int axis) { return axis == 0; });
  add([](size_t input, int) { return input == 0; });
  if (use_.inputs.size() > 1) add([](size_t input, int) { return input != 0; });
  for (const std::vector<Shape>& shapes : patterns) RunDeclared(use_, shapes);
  if (const std::optional<OpUse> changed = WithSizesAsInputs(use_)) {
    RunDeclared(*changed, DeclaredShapes(*changed, [](size_t, int) { return false; }));
  }
}

void UseChecks::Subsets() {
  for (const std::vector<int>& subset : ProperSubsets(static_cast<int>(wanted_.size()))) {
    UseProgram part(use_, options_);
    const std::vector<int> inputs = Pick(wanted_, subset);
    CompareGradients(
        StrCat("with only the gradient of ", Join(NamesOf(Pick(use_.inputs, inputs))), " wanted"),
        part.Run(part.AddGradients(output_gradients_, inputs), Where()), subset);
  }
  // An output that nothing uses must count as one whose gradient is zero.
  const std::vector<int>& outputs = program_.differentiable_outputs();
  for (size_t i = 0; i < outputs.size() && outputs.size() > 1; ++i) {
    std::vector<Tensor> one(output_gradients_.size()), padded = one;
    for (int output : outputs) {
      padded[output] =
          Tensor::Full(output_gradients_[output].shape(), 0, output_gradients_[output].dtype());
    }
    one[outputs[i]] = padded[outputs[i]] = output_gradients_[outputs[i]];
    UseProgram whole(use_, options_), part(use_, options_);
    Expected expected(use_, whole, whole.AddGradients(padded, wanted_));
    const std::vector<Tensor> actual = part.Run(part.AddGradients(one, wanted_), Where());
    for (size_t k = 0; k < actual.size(); ++k) {
      // Zero times a derivative that is not finite says nothing about an unused output.
      if (!IsFinite(expected.values()[k])) continue;
      RequireMatch(StrCat("with only ", program_.output_names()[outputs[i]], " used"),
                   StrCat(use_.inputs[wanted_[k]].name, kGradSuffix),
                   expected.Mismatch(k, actual[k]));
    }
  }
}

CheckResult UseChecks::Derivative(decltype(&CheckBackward) check, bool unknown_sizes) {
  GradientCheckOptions settings{.seed = options_.seed,
                                .executor = Where(),
                                .unknown_sizes = unknown_sizes,
                                .prepare = [&](Executor& executor) {
                                  for (const auto& host : options_.hosts) executor.Bind(host);
                                }};
  // A record's tolerance is for its least accurate dtype, and never tightens another's.
  if (use_.def->tolerance > (use_.Has(DType::kFloat32) ? 1e-5 : 1e-7)) {
    settings.tolerance = use_.def->tolerance;
  }
  NamedTensors inputs;
  for (const auto& [slot, name, value] : use_.inputs) {
    inputs.push_back({name, value});
    if (slot->Is(kNoGradient)) settings.excluded.push_back(name);
  }
  const auto function = [&](const Program& program, const Vars& vars) {
    const Vars outputs = use_.AddTo(program, vars);
    return Pick(outputs, DifferentiableOutputs(program));
  };
  try {
    return check(function, inputs, settings);
  } catch (const Error& error) {
    if (!unknown_sizes || !AsksForKnownSize(error)) throw;
    needs_sizes_ = true;
    return Derivative(check, false);
  }
}

}  // namespace opgrad::testing
