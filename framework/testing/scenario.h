// A hand-written test of one operator, as plain data, and the checks of it. They need no test
// framework: gtest/op_test.h and text_cases.h are two ways to fill a Scenario in.

#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/testing/gradient_check.h"
#include "opgrad/framework/testing/setting.h"

namespace opgrad::testing {

// The values of an input, an output or a gradient. Numbers with a decimal point take the setting's
// dtype, or in a result the op's. Whole numbers are int64, and a Tensor keeps its dtype.
// Draw(shape) is random as an input, and any values as a result.
struct Values {
  Values(const Literal& literal, std::optional<DType> dtype);
  Values(std::initializer_list<Literal> list) : Values(Literal(list), std::nullopt) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Values(T number) : Values(Literal(number), std::nullopt) {}
  Values(const Tensor& tensor) : Values(Literal(tensor), tensor.dtype()) {}
  Values(const DrawnTensor& drawn) : shape(drawn.shape), range(drawn.range) {}

  Tensor written;  // Undefined if drawn.
  Shape shape;
  std::optional<Interval> range;
  std::optional<DType> dtype;  // Overrides the rule above.
};

// Entries of one slot form its list, in order.
struct SlotValues {
  std::string slot;
  Values values;
};

// Computes every output from the inputs, both in the order of the record's slots. Floats come in as
// float64, and float64 results are rounded to the op's dtype.
using ReferenceFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

struct Scenario {
  std::string type;
  Location at;  // Where it was written, for messages.
  std::vector<SlotValues> inputs;
  Attrs attrs;

  // What is expected. A slot that is left out is not compared.
  std::vector<SlotValues> outputs;
  ReferenceFunction reference;

  // The gradients of inputs that are expected, for these gradients of outputs. One that is left out
  // is all ones, or random where the gradients are compared with finite differences.
  std::vector<SlotValues> gradients;
  std::vector<SlotValues> output_gradients;

  // For expected values. By default the record's, or else DefaultTolerance.
  std::optional<Tolerance> tolerance;

  uint64_t seed = DefaultSeed();

  // Called on each executor before it runs: to bind host objects.
  std::function<void(Executor&)> prepare;
};

struct GradChoice {
  // Input slots that get no gradient. "X[1]" names one entry of a list.
  std::vector<std::string> no_grad_set;

  // The output slots to differentiate. By default, all floats that are not intermediate.
  std::vector<std::string> outputs;
};

// False if the operator exists in one float dtype only, and the setting has the other.
bool Applies(const Scenario& scenario, const Setting& setting);

// These report an Error as a failure, and name the setting and the seed. The first two also feed
// the inputs in Fortran order and with negative strides, and require that they stay unchanged.

// Compares the outputs with `outputs` and `reference`. Dtypes and shapes must be equal.
CheckResult CheckOutput(const Scenario& scenario, const Setting& setting);

// Compares the gradients with `gradients`, or if there are none, with finite differences.
CheckResult CheckGrad(const Scenario& scenario, const Setting& setting,
                      const GradChoice& choice = {});

// Compares second derivatives and forward mode with finite differences.
CheckResult CheckSecondOrder(const Scenario& scenario, const Setting& setting,
                             const GradChoice& choice = {});

// Adding or running the op must throw an Error whose message holds `text`.
CheckResult CheckError(const Scenario& scenario, const Setting& setting, std::string_view text);

}  // namespace opgrad::testing
