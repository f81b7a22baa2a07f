#include "opgrad/framework/testing/text_cases.h"

#include "opgrad/framework/graph/attr_descs.h"
#include "opgrad/framework/io/text_format.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/proto/testing.pb.h"

namespace opgrad::testing {
namespace {

// Values are typed or pasted, so they rarely have more digits.
constexpr double kWrittenTolerance = 1e-5;

Values ReadValues(const OpTestDesc::Values& desc) {
  Values values = Draw({});
  values.shape = FromDesc(desc.shape());
  for (int64_t size : values.shape) {
    OPGRAD_REQUIRE(size >= 0, "the shape ", values.shape, " has a negative size.");
  }
  if (const int count = desc.floats_size() + desc.ints_size(); count > 0) {
    OPGRAD_REQUIRE(!desc.has_uniform(), "it has elements, so it cannot also be uniform.");
    if (desc.shape().empty() && count > 1) values.shape = {count};
    TensorDesc tensor;
    tensor.set_dtype(desc.floats().empty() ? TensorDesc::int64 : TensorDesc::float64);
    tensor.mutable_shape()->Add(values.shape.begin(), values.shape.end());
    *tensor.mutable_floats() = desc.floats();
    *tensor.mutable_ints() = desc.ints();
    values.written = FromDesc(tensor);
  }
  if (desc.has_dtype()) values.dtype = FromDesc(desc.dtype());
  if (desc.has_uniform()) {
    values.range = {desc.uniform().low(), desc.uniform().high()};
    OPGRAD_REQUIRE(values.range->low < values.range->high, "uniform needs low below high.");
  }
  return values;
}

std::vector<SlotValues> ReadSlots(
    const google::protobuf::RepeatedPtrField<OpTestDesc::Values>& descs) {
  std::vector<SlotValues> slots;
  for (const OpTestDesc::Values& desc : descs) {
    try {
      slots.push_back({desc.parameter(), ReadValues(desc)});
    } catch (...) {
      RethrowAt(Quoted(desc.parameter()));
    }
  }
  return slots;
}

TextCase ReadCase(const OpTestDesc& desc, Location at) {
  const double tolerance = desc.has_tolerance()
                               ? desc.tolerance()
                               : GetOp(desc.type()).tolerance.value_or(kWrittenTolerance);
  OPGRAD_REQUIRE(tolerance >= 0 && tolerance < 1, "the tolerance is ", tolerance,
                 "; it must be from 0 to below 1.");
  const bool runs = !desc.outputs().empty() || !desc.grads().empty() || desc.check_grad() ||
                    desc.check_second_order();
  OPGRAD_REQUIRE(runs || desc.has_error(), "it expects nothing. Give it outputs, grads, ",
                 "check_grad, check_second_order or an error.");
  OPGRAD_REQUIRE(!runs || !desc.has_error(), "it expects an error, so it can expect nothing else.");
  return {.name = desc.name().empty() ? ToString(at) : desc.name(),
          .scenario = {.type = desc.type(),
                       .at = at,
                       .inputs = ReadSlots(desc.inputs()),
                       .attrs = FromDesc(desc.attrs()),
                       .outputs = ReadSlots(desc.outputs()),
                       .gradients = ReadSlots(desc.grads()),
                       .output_gradients = ReadSlots(desc.output_grads()),
                       .tolerance = Tolerance{tolerance, tolerance}},
          .choice = {.no_grad_set = {desc.no_grad_set().begin(), desc.no_grad_set().end()}},
          .check_grad = desc.check_grad() || desc.check_second_order(),
          .check_second_order = desc.check_second_order(),
          .error = desc.has_error() ? std::optional(desc.error()) : std::nullopt};
}

void CheckIn(const Setting& setting, const TextCase& text_case, const OpCheckOptions& options,
             OpReport& report) {
  Scenario scenario = text_case.scenario;
  scenario.seed = options.seed;
  scenario.prepare = [&](Executor& executor) {
    for (const auto& host : options.hosts) executor.Bind(host);
  };
  const auto run = [&](Check check, const auto& function, const auto&... arguments) {
    if (!report) return;
    if (options.on_step) options.on_step(check, StrCat(scenario.at, " on ", setting));
    ++report.runs[static_cast<int>(check)];
    const CheckResult result = function(scenario, setting, arguments...);
    if (!result) report.Add({check, result.input, StrCat(scenario.at, ": ", result.message)});
  };
  if (text_case.error) run(Check::kInvalid, CheckError, *text_case.error);
  if (!scenario.outputs.empty()) run(Check::kExamples, CheckOutput);
  if (!scenario.gradients.empty()) run(Check::kGradient, CheckGrad, text_case.choice);
  scenario.gradients.clear();
  if (text_case.check_grad) run(Check::kGradient, CheckGrad, text_case.choice);
  if (text_case.check_second_order) {
    run(Check::kSecondOrder, CheckSecondOrder, text_case.choice);
    if (report) ++report.runs[static_cast<int>(Check::kForwardMode)];
  }
}

}  // namespace

std::vector<TextCase> ParseCases(std::string_view text, std::string_view file) {
  OpTestFile descs;
  const DescLocator locate = ParseText(text, file, descs);
  OPGRAD_REQUIRE(!descs.cases().empty(), file, ": it holds no case.");
  std::vector<TextCase> cases;
  for (int i = 0; i < descs.cases_size(); ++i) {
    const Location line = locate(OpTestFile::kCasesFieldNumber, i);
    const Location at = line ? line : Location(file, 1);
    try {
      cases.push_back(ReadCase(descs.cases(i), at));
    } catch (...) {
      RethrowAt(ToString(at));
    }
  }
  return cases;
}

OpReport CheckCase(const TextCase& text_case, const OpCheckOptions& options) {
  OpReport report{.type = text_case.name};
  for (const Setting& setting : EverySetting()) {
    const bool wanted = setting.backend == options.backend ||
                        (setting.backend == Backend::kReference && !options.kernels_only);
    if (wanted && Applies(text_case.scenario, setting))
      CheckIn(setting, text_case, options, report);
  }
  return report;
}

}  // namespace opgrad::testing
