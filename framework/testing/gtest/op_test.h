// A hand-written test of one operator, for GoogleTest:
//
//   OPGRAD_TEST(Roll, WrapsAround) {
//     OpTest("roll")
//         .Input("X", {1.0, 2.0, 3.0})
//         .Attr("shift", 1)
//         .Output("Out", {3.0, 1.0, 2.0})
//         .CheckOutput()
//         .CheckGrad();
//   }
//
// scenario.h says what each check does. Link with opgrad::testing_main.

#pragma once

#include <gtest/gtest.h>

#include <utility>

#include "opgrad/framework/testing/gtest/matrix.h"
#include "opgrad/framework/testing/scenario.h"

namespace opgrad::testing {

// A failed check is a failure of the running test at the check's line, after which the test goes
// on. An operator that lacks the setting's dtype skips the test. Copy an OpTest to vary it.
class OpTest {
 public:
  explicit OpTest(std::string type, Location at = Here::current())
      : scenario_{.type = std::move(type), .at = at} {}

  // ---- What is given. Repeat a slot's name to give it a list.

  OpTest& Input(std::string slot, Values values, std::optional<DType> dtype = {}) {
    return Add(scenario_.inputs, std::move(slot), std::move(values), dtype);
  }
  OpTest& Attr(std::string_view name, const Attribute& value) {
    scenario_.attrs.Set(name, value);
    return *this;
  }
  OpTest& OutputGrad(std::string slot, Values values) {
    return Add(scenario_.output_gradients, std::move(slot), std::move(values), {});
  }

  // As Executor::Bind.
  template <typename T>
  OpTest& Bind(std::string name, T& object) {
    scenario_.prepare = [before = scenario_.prepare, name = std::move(name),
                         &object](Executor& executor) {
      if (before) before(executor);
      executor.Bind(name, object);
    };
    return *this;
  }

  // ---- What is expected

  OpTest& Output(std::string slot, Values values, std::optional<DType> dtype = {}) {
    return Add(scenario_.outputs, std::move(slot), std::move(values), dtype);
  }
  OpTest& Grad(std::string input_slot, Values values, std::optional<DType> dtype = {}) {
    return Add(scenario_.gradients, std::move(input_slot), std::move(values), dtype);
  }

  // A ReferenceFunction, which may also return a single Tensor.
  template <typename F>
  OpTest& Reference(F function) {
    scenario_.reference = [function](const std::vector<Tensor>& inputs) {
      return std::vector<Tensor>{function(inputs)};
    };
    return *this;
  }

  // For expected values that are written with fewer digits than the dtype has.
  OpTest& Within(const Tolerance& tolerance) {
    scenario_.tolerance = tolerance;
    return *this;
  }

  // ---- The checks

  OpTest& CheckOutput(Location at = Here::current()) {
    return Report(at, [](auto&... given) { return testing::CheckOutput(given...); });
  }
  OpTest& CheckGrad(const GradChoice& choice = {}, Location at = Here::current()) {
    return Report(at, [&](auto&... given) { return testing::CheckGrad(given..., choice); });
  }
  OpTest& CheckSecondOrder(const GradChoice& choice = {}, Location at = Here::current()) {
    return Report(at, [&](auto&... given) { return testing::CheckSecondOrder(given..., choice); });
  }
  OpTest& CheckError(std::string_view text, Location at = Here::current()) {
    return Report(at, [&](auto&... given) { return testing::CheckError(given..., text); });
  }

 private:
  OpTest& Add(std::vector<SlotValues>& list, std::string slot, Values values,
              std::optional<DType> dtype) {
    if (dtype) values.dtype = dtype;
    list.push_back({std::move(slot), std::move(values)});
    return *this;
  }

  template <typename Check>
  OpTest& Report(Location at, const Check& check) {
    if (!Applies(scenario_, CurrentSetting())) {
      [&] { GTEST_SKIP() << StrCat(scenario_.type, " has no ", CurrentSetting().dtype); }();
    } else if (const CheckResult result = check(scenario_, CurrentSetting()); !result) {
      ADD_FAILURE_AT(at.file, at.line) << result;
    }
    return *this;
  }

  Scenario scenario_;
};

}  // namespace opgrad::testing
