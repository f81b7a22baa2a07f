// The checks keep the GIL, since they call Python functions and share their scopes with no one.

#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/testing/scenario.h"
#include "opgrad/python/src/apply.h"
#include "opgrad/python/src/arrays.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;
using testing::CheckResult;
using testing::Scenario;
using testing::Setting;
using Names = std::vector<std::string>;

OPGRAD_PYTHON_TYPE(Table, "dict[str, typing.Any]");

// NumPy's default float takes the setting's dtype, as a number with a decimal point does in C++.
std::vector<testing::SlotValues> ToSlotValues(const OpDef& def, nb::handle table) {
  std::vector<testing::SlotValues> entries;
  for (const auto& [key, given] : nb::cast<nb::dict>(table)) {
    const std::string slot = nb::str(key).c_str();
    const int input = def.InputIndex(slot), output = def.OutputIndex(slot);
    const bool is_list = (input >= 0 && def.inputs[input].Is(kDuplicable)) ||
                         (output >= 0 && def.outputs[output].Is(kDuplicable));
    for (nb::handle one : is_list&& IsList(given) ? nb::tuple(given) : nb::make_tuple(given)) {
      testing::Values values = CopyArray(one);
      if (values.dtype == DType::kFloat64) values.dtype.reset();
      entries.push_back({slot, values});
    }
  }
  return entries;
}

testing::ReferenceFunction ToReference(nb::handle function) {
  return [function = nb::borrow(function)](const std::vector<Tensor>& inputs) {
    nb::list arrays;
    for (const Tensor& input : inputs) arrays.append(ToNumpy(input.Clone()));
    const nb::object results = CallBack(function, *arrays);
    std::vector<Tensor> outputs;
    for (nb::handle result : IsList(results) ? nb::tuple(results) : nb::make_tuple(results)) {
      outputs.push_back(CopyArray(result));
    }
    return outputs;
  };
}

void MakeScenario(Scenario* self, const std::string& type, const Table& inputs, const Table& attrs,
                  const Table& outputs, const std::optional<Function>& reference,
                  const Table& gradients, const Table& output_gradients, std::optional<double> rtol,
                  std::optional<double> atol, std::optional<uint64_t> seed) {
  const OpDef& def = GetOp(type);
  Scenario scenario{.type = type,
                    .at = Caller(),
                    .inputs = ToSlotValues(def, inputs),
                    .attrs = ToAttrs(def, nb::cast<nb::dict>(attrs)),
                    .outputs = ToSlotValues(def, outputs),
                    .gradients = ToSlotValues(def, gradients),
                    .output_gradients = ToSlotValues(def, output_gradients)};
  if (reference) scenario.reference = ToReference(*reference);
  if (rtol || atol) scenario.tolerance = {rtol.value_or(0), atol.value_or(0)};
  if (seed) scenario.seed = *seed;
  new (self) Scenario(std::move(scenario));
}

std::string Failure(const CheckResult& result) { return result ? "" : ToString(result); }

template <auto kCheck>
std::string CheckGradients(const Scenario& scenario, const Setting& setting,
                           const Names& no_grad_set, const Names& outputs) {
  return Failure(kCheck(scenario, setting, {no_grad_set, outputs}));
}

template <auto kCheck>
std::string CheckFunction(const Function& function, const Table& given, const Setting& setting,
                          const Names& excluded, const std::vector<ArrayLike>& output_gradients,
                          std::optional<double> tolerance, bool unknown_sizes,
                          std::optional<uint64_t> seed) {
  const auto in_setting = [&](nb::handle value) {
    const Tensor tensor = CopyArray(value);
    return tensor.dtype() == DType::kFloat64 ? tensor.As(setting.dtype) : tensor;
  };
  testing::NamedTensors inputs;
  for (const auto& [name, value] : nb::cast<nb::dict>(given)) {
    inputs.push_back({nb::str(name).c_str(), in_setting(value)});
  }
  testing::GradientCheckOptions options{.executor = setting.executor(),
                                        .excluded = excluded,
                                        .tolerance = tolerance,
                                        .unknown_sizes = unknown_sizes};
  for (nb::handle value : output_gradients) options.output_gradients.push_back(in_setting(value));
  if (seed) options.seed = *seed;
  const auto call = [&](const Vars& vars) { return ToVars(CallBack(function, *nb::cast(vars))); };
  return Failure(kCheck(call, inputs, options));
}

template <auto kCheck>
void DefineCheck(nb::module_& module, const char* name) {
  module.def(name, &CheckFunction<kCheck>, "function"_a, "inputs"_a, "setting"_a, "excluded"_a,
             "output_gradients"_a, "tolerance"_a, "unknown_sizes"_a, "seed"_a);
}

}  // namespace

// Each check returns why it failed, or nothing.
void BindTesting(nb::module_& module) {
  nb::class_<Setting>(module, "Setting", "One way to run a test.")
      .def(
          "__init__",
          [](Setting* self, std::string_view backend, const DTypeLike& dtype, int threads) {
            new (self) Setting{ParseBackend(backend), ToDType(dtype), threads};
          },
          "backend"_a = "cpu", "dtype"_a = "float32", "threads"_a = 1)
      .def_prop_ro("backend", [](const Setting& self) { return ToString(self.backend); })
      .def_prop_ro("dtype", [](const Setting& self) { return ToNumpy(self.dtype); })
      .def_ro("threads", &Setting::threads)
      .def("__repr__", [](const Setting& self) { return ToString(self); });
  module.def("every_setting", &testing::EverySetting);

  nb::class_<Scenario>(module, "Scenario")
      .def("__init__", &MakeScenario, "type"_a, "inputs"_a, "attrs"_a, "outputs"_a, "reference"_a,
           "gradients"_a, "output_gradients"_a, "rtol"_a, "atol"_a, "seed"_a)
      .def("applies", &testing::Applies, "setting"_a)
      .def(
          "check_output",
          [](const Scenario& self, const Setting& setting) {
            return Failure(testing::CheckOutput(self, setting));
          },
          "setting"_a)
      .def("check_grad", &CheckGradients<testing::CheckGrad>, "setting"_a, "no_grad_set"_a,
           "outputs"_a)
      .def("check_second_order", &CheckGradients<testing::CheckSecondOrder>, "setting"_a,
           "no_grad_set"_a, "outputs"_a)
      .def(
          "check_error",
          [](const Scenario& self, const Setting& setting, std::string_view text) {
            return Failure(testing::CheckError(self, setting, text));
          },
          "setting"_a, "text"_a);

  DefineCheck<testing::CheckBackward>(module, "check_backward");
  DefineCheck<testing::CheckDoubleBackward>(module, "check_double_backward");
  DefineCheck<testing::CheckForwardMode>(module, "check_forward_mode");
}

}  // namespace opgrad::python
