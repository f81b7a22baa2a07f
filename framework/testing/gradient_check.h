// Compares derivatives with finite differences, for any function of Vars:
//
//   const CheckResult result = CheckBackward([](Var x, Var w) { return Tanh(MatMul(x, w)); },
//                                            {{"x", x_values}, {"w", w_values}});
//   if (!result) std::cerr << result;
//
// docs/testing-operators.md describes the method.

#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/runtime/executor.h"
#include "opgrad/framework/testing/tensors.h"

namespace opgrad::testing {

struct NamedTensor {
  std::string name;
  Tensor value;
};

using NamedTensors = std::vector<NamedTensor>;

// The function under test. It takes a Var for each input, or `const Vars&`, or `const Program&` and
// `const Vars&`; and returns a Var or Vars, of which the floats are differentiated.
//
// It is called more than once, each time on a new program, and also with float64 in place of
// float32 inputs. Parameters that it creates are checked as the inputs are. Its random ops draw the
// same numbers in every run, and its updates are not applied.
class Function {
 public:
  template <typename F>
    requires(!std::same_as<F, Function>)
  Function(F function)
      : call_([function = std::move(function)](const Program& program, const Vars& inputs) {
          if constexpr (std::is_invocable_v<const F&, const Vars&>) {
            return ToVars(function(inputs));
          } else if constexpr (std::is_invocable_v<const F&, const Program&, const Vars&>) {
            return ToVars(function(program, inputs));
          } else {
            return Spread(function, inputs);
          }
        }) {}

  Vars operator()(const Program& program, const Vars& inputs) const {
    return call_(program, inputs);
  }

 private:
  static Vars ToVars(const Var& var) { return {var}; }
  static Vars ToVars(Vars vars) { return vars; }

  template <typename F, typename... Taken>
  static Vars Spread(const F& function, const Vars& inputs, const Taken&... taken) {
    constexpr size_t kCount = sizeof...(Taken);
    if constexpr (std::is_invocable_v<const F&, const Taken&...>) {
      OPGRAD_REQUIRE(inputs.size() == kCount, "the function takes ", kCount,
                     " Vars, but there are ", inputs.size(), " inputs.");
      return ToVars(function(taken...));
    } else {
      static_assert(kCount < 16, "the function must take Vars, or a Var for each input");
      return Spread(function, inputs, taken..., kCount < inputs.size() ? inputs[kCount] : Var());
    }
  }

  std::function<Vars(const Program&, const Vars&)> call_;
};

struct GradientCheckOptions {
  // Of directions, output gradients, parameters and random ops.
  uint64_t seed = DefaultSeed();

  // Where the function and its derivatives run.
  ExecutorOptions executor;

  // Inputs and parameters, by name, that are left unperturbed and must receive no gradient.
  std::vector<std::string> excluded;

  // One for each output, in place of random ones. An undefined tensor leaves that one random.
  std::vector<Tensor> output_gradients;

  // Relative, in place of 1e-7 for float64, 1e-5 for float32, and 1e-4 for a function that does not
  // exist in float64.
  std::optional<double> tolerance;

  // Declares each size of each input as -1.
  bool unknown_sizes = false;

  // Called on each executor before it runs: to bind host objects, or to set state.
  std::function<void(Executor&)> prepare;
};

struct CheckResult {
  enum Verdict : uint8_t {
    kPassed,
    kFailed,
    kNotDifferentiable,  // At these inputs: a kink, a jump or a value that is not finite.
  };

  explicit operator bool() const { return verdict == kPassed; }

  Verdict verdict = kPassed;
  std::string input;    // The input or parameter at fault, if there is one.
  std::string message;  // Names the element, both values, the tolerance and the seed.
};

std::string ToString(const CheckResult& result);
std::ostream& operator<<(std::ostream& out, const CheckResult& result);

// An Error that the function throws, or that differentiating it does, is passed on by all of these.

// Checks the gradient of each float input and each parameter. The number of runs does not grow with
// the number of elements.
CheckResult CheckBackward(const Function& function, const NamedTensors& inputs,
                          const GradientCheckOptions& options = {});

// The same check on the gradient program, whose inputs also include the output gradients, named
// "output0@GRAD" and so on.
CheckResult CheckDoubleBackward(const Function& function, const NamedTensors& inputs,
                                const GradientCheckOptions& options = {});

// Checks Jvp along random tangents of each float input and each parameter.
CheckResult CheckForwardMode(const Function& function, const NamedTensors& inputs,
                             const GradientCheckOptions& options = {});

// The gradient of the sum of output * output gradient, in float64, for each input and parameter
// that CheckBackward would check. Here an output gradient that is not given is all ones. It takes
// four runs for each element.
NamedTensors NumericalGrad(const Function& function, const NamedTensors& inputs,
                           const GradientCheckOptions& options = {});

}  // namespace opgrad::testing
