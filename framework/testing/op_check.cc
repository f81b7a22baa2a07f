#include "opgrad/framework/testing/op_check.h"

#include <algorithm>

#include "opgrad/framework/autodiff/op_gradient.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/testing/realize.h"
#include "opgrad/framework/testing/samples.h"
#include "opgrad/framework/testing/use_checks.h"

namespace opgrad::testing {
namespace {

bool Says(const std::exception& error, std::string_view text) {
  return std::string_view(error.what()).find(text) != std::string_view::npos;
}

// "sample 2 (X float32 [3, 4], axis = 1)"
std::string Describe(const std::string& label, const OpUse& use) {
  std::vector<std::string> parts;
  for (const OpUse::Input& input : use.inputs) {
    parts.push_back(StrCat(input.name, " ", input.value.type()));
  }
  for (const auto& [name, value] : use.attrs) parts.push_back(StrCat(name, " = ", value));
  return parts.empty() ? label : StrCat(label, " (", Join(parts), ")");
}

// The message with which `use` is refused, or nothing if it runs.
std::optional<std::string> Refusal(const OpUse& use, const OpCheckOptions& options, Backend backend,
                                   const std::optional<std::vector<Shape>>& declared = {}) {
  try {
    const UseProgram program(use, options, declared);
    program.Run(program.outputs(), {backend, 1});
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

class Checker {
 public:
  Checker(const OpDef& def, const OpCheckOptions& options)
      : def_(def), options_(options), key_(KeyOf(options.seed).Fold(def.type)) {
    report_.type = def.type;
  }

  OpReport Run() {
    std::vector<Sample> samples;
    Attempt(Check::kRecord, [&] { samples = SamplesOf(def_, options_); });
    if (!options_.kernels_only) Attempt(Check::kRecord, [&] { CheckRecord(); });
    for (size_t i = 0; i < samples.size(); ++i) {
      if (options_.values_only && samples[i].kind == Sample::kExample) continue;
      CheckSample(samples[i], key_.Fold(i));
    }
    if (options_.kernels_only) return report_;

    // Random values may all lie outside the domain, which the examples' own cannot.
    differentiate_examples_ = true;
    for (size_t i = 0; i < def_.examples.size() && i < samples.size() && GradientUnchecked(); ++i) {
      CheckSample(samples[i], key_.Fold(i));
    }
    if (GradientUnchecked()) {
      report_.Add(
          {Check::kGradient, "",
           StrCat("no sample lies where it is differentiable. Give it a Domain or a Sample. ",
                  last_kink_)});
    }
    for (size_t i = 0; i < def_.invalid.size() && !options_.values_only; ++i) {
      where_ = StrCat("invalid use ", i + 1);
      Attempt(Check::kInvalid, [&] { CheckInvalid(def_.invalid[i]); });
    }
    return report_;
  }

 private:
  // Runs one step, unless its check has already failed. Returns whether it passed.
  bool Attempt(Check check, const std::function<void()>& step) {
    if (stopped_ || report_.Failed(check)) return false;
    if (options_.on_step) options_.on_step(check, where_);
    try {
      step();
      ++report_.runs[static_cast<int>(check)];
      return true;
    } catch (const std::exception& error) {
      Record(check, error);
      return false;
    }
  }

  void Record(Check check, const std::exception& error) {
    if (Says(error, "needs the host object") && options_.hosts.empty()) {
      report_.Note("needs a host object, so check it with CheckOperator");
      report_.skipped = stopped_ = true;
      return;
    }
    const auto* const blame = dynamic_cast<const SlotError*>(&error);
    stopped_ |= dynamic_cast<const MemoryFault*>(&error) != nullptr;
    std::string message = StrCat(where_, where_.empty() ? "" : ": ", error.what());
    if (!where_.empty() && !Says(error, "Seed ")) message += StrCat(" Seed ", options_.seed, ".");
    report_.Add({check, blame != nullptr ? blame->slot : "", message});
  }

  void CheckRecord() {
    if (def_.dtypes.contains(DType::kFloat32) && !def_.dtypes.contains(DType::kFloat64)) {
      report_.Note("float32 only");
    }
    if (def_.tolerance) report_.Note(StrCat("tolerance ", *def_.tolerance));
    std::vector<std::string> lacks;
    if (def_.doc.empty()) lacks.emplace_back("it has no text. Give it a Doc.");
    if (def_.examples.empty()) lacks.emplace_back("it has no Example.");
    if (std::ranges::any_of(def_.examples, [](const OpCase& c) { return c.outputs.empty(); })) {
      lacks.emplace_back("an Example states no output.");
    }
    if (!HasGradient() && !def_.not_differentiable) lacks.push_back(ObstacleToGradient(def_));
    OPGRAD_REQUIRE(lacks.empty(), Join(lacks, " Also, "));
  }

  bool HasGradient() const { return !def_.not_differentiable && ObstacleToGradient(def_).empty(); }

  bool GradientUnchecked() const {
    return has_gradients_ && report_ && !stopped_ && !gradient_checked_;
  }

  void CheckSample(const Sample& sample, RandomKey key) {
    const std::vector<DType> dtypes = DTypesFor(def_, sample.written);
    const auto widest_float = std::ranges::find_if(dtypes, IsFloat);
    for (const DType& dtype : dtypes) {
      const bool as_written = dtype == dtypes[0];
      const bool floats_only = sample.kind == Sample::kLarge || options_.values_only;
      if (stopped_ || (floats_only && !as_written && !IsFloat(dtype))) continue;
      const std::optional<OpUse> use = Realize(def_, sample.written, dtype, key);
      if (!use) {
        if (!as_written || sample.kind > Sample::kGiven) continue;
        report_.Add({Check::kRecord, "", StrCat(sample.label, " does not fit ", dtype, ".")});
        return;
      }
      where_ = Describe(sample.label, *use);
      // As integers, values that were meant as floats may well be a divisor of 0 or out of range.
      const bool may_refuse = sample.kind > Sample::kGiven || (!as_written && !IsFloat(dtype));
      const bool thorough = widest_float == dtypes.end() ? as_written : dtype == *widest_float;
      CheckUse(sample, *use, {as_written, may_refuse, thorough});
    }
  }

  struct Role {
    bool as_written;
    bool may_refuse;
    bool thorough;  // Also gets the checks that one dtype is enough for.
  };

  void CheckUse(const Sample& sample, const OpUse& use, Role role) {
    std::optional<UseChecks> checks;
    if (options_.on_step) options_.on_step(Check::kKernels, where_);
    try {
      checks.emplace(use, options_);
    } catch (const SlotError& error) {
      return Record(Check::kKernels, error);
    } catch (const Error& error) {
      if (role.may_refuse) return;
      return Record(sample.kind == Sample::kExample ? Check::kExamples : Check::kShapes, error);
    }

    if (sample.kind == Sample::kExample) {
      Attempt(Check::kExamples, [&] {
        OPGRAD_REQUIRE(checks->Example(sample.written.outputs) || !role.as_written,
                       "the stated outputs do not fit the dtypes that the op gives.");
      });
    }
    const bool gradients =
        HasGradient() && checks->differentiable() && sample.kind != Sample::kSpecial;
    has_gradients_ |= gradients;
    if (!Attempt(Check::kKernels, [&] { checks->Kernels(); })) return;
    try {
      if (gradients) checks->AddGradients();
    } catch (const Error& error) {
      return Record(Check::kGradient, error);
    }
    if (gradients && !Attempt(Check::kKernels, [&] { checks->GradientKernels(); })) return;
    if (options_.kernels_only || sample.kind >= Sample::kSpecial) return;

    const bool structure = role.thorough && !options_.values_only;
    if (structure) Attempt(Check::kShapes, [&] { checks->UnknownSizes(); });
    // The mean or the maximum of nothing has no derivative to compare with.
    const bool smooth = sample.kind == Sample::kEdge
                            ? role.thorough && checks->OutputsAreFinite()
                            : sample.kind != Sample::kExample || differentiate_examples_;
    // Outside the domain, differences show no slope, and a gradient of 0 would agree with them.
    if (gradients && smooth && !checks->OutputsAreAllNaN()) {
      if (structure) Attempt(Check::kSubsets, [&] { checks->Subsets(); });
      // One float dtype has its sizes known and the other not, which covers both at no cost.
      CheckDerivatives(*checks, sample, !role.thorough && !report_.Failed(Check::kShapes));
    }
    if (checks->needs_sizes()) report_.Note("needs some sizes known");
  }

  void CheckDerivatives(UseChecks& checks, const Sample& sample, bool unknown_sizes) {
    const auto conclusive = [&](Check check, decltype(&CheckBackward) function) {
      CheckResult result;
      const bool ran = Attempt(check, [&] {
        try {
          result = checks.Derivative(function, unknown_sizes);
        } catch (const Error& error) {
          if (check == Check::kGradient || !Says(error, "is first order only")) throw;
          first_order_only_ = true;
          report_.Note("first order only");
          result.verdict = CheckResult::kNotDifferentiable;
        }
        if (result.verdict == CheckResult::kFailed) throw SlotError(result.input, result.message);
      });
      if (ran && !result) {
        --report_.runs[static_cast<int>(check)];
        last_kink_ = StrCat(where_, ": ", result.message);
      }
      return ran && result;
    };
    if (!conclusive(Check::kGradient, CheckBackward)) return;
    gradient_checked_ |= sample.kind != Sample::kEdge;
    if (!first_order_only_) conclusive(Check::kSecondOrder, CheckDoubleBackward);
    if (!first_order_only_) conclusive(Check::kForwardMode, CheckForwardMode);
  }

  void CheckInvalid(const OpCase& written) {
    // The literals' own dtypes may be the very thing that is wrong.
    OpUse use = RealizeAsWritten(def_, written, key_);
    const auto as_stated = [&](const std::optional<std::string>& message) {
      return message && message->find(written.error) != std::string::npos;
    };
    if (!as_stated(Refusal(use, options_, Backend::kReference))) {
      use = Realize(def_, written, DTypesFor(def_, written)[0], key_).value_or(use);
    }
    where_ = Describe(where_, use);
    for (Backend backend : {Backend::kReference, options_.backend}) {
      const std::optional<std::string> message = Refusal(use, options_, backend);
      OPGRAD_REQUIRE(message, "the ", backend, " back end does not refuse it.");
      OPGRAD_REQUIRE(as_stated(message), "the message should hold ", Quoted(written.error),
                     ", but is: ", *message);
    }
    OPGRAD_REQUIRE(Refusal(use, options_, options_.backend,
                           DeclaredShapes(use, [](size_t, int) { return true; })),
                   "it is not refused when its sizes are declared as -1.");
  }

  const OpDef& def_;
  const OpCheckOptions& options_;
  const RandomKey key_;
  OpReport report_;
  std::string where_;  // The sample being checked.
  std::string last_kink_;
  bool stopped_ = false;
  bool first_order_only_ = false;
  bool has_gradients_ = false;
  bool gradient_checked_ = false;
  bool differentiate_examples_ = false;
};

}  // namespace

OpReport CheckOperator(std::string_view type, const OpCheckOptions& options) {
  const OpDef& def = GetOp(type);
  return Checker(def.forward != nullptr ? *def.forward : def, options).Run();
}

std::vector<const OpDef*> RecordsOf(const OpDef& def) {
  const OpDef* const grad = FindOp(StrCat(def.type, kGradOpSuffix));
  if (grad != nullptr && grad->forward == &def) return {&def, grad};
  return {&def};
}

}  // namespace opgrad::testing
