#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "opgrad/operators/train/learning_rate.h"

namespace opgrad {

class OptimizerState;

// What an optimizer is given to update one parameter. It is valid during that call.
class ParameterUpdate {
 public:
  ParameterUpdate(OptimizerState& optimizer, const Var& parameter, const Var& gradient)
      : optimizer_(optimizer), parameter_(parameter), gradient_(gradient) {}

  const Var& parameter() const { return parameter_; }
  const Var& gradient() const { return gradient_; }

  // How many steps this optimizer has made: an int64 scalar.
  Var Step() const;

  // The value of `rate` for this step: a scalar of the parameter's dtype.
  Var Rate(const LearningRate& rate) const;

  // State of the parameter's shape and dtype, named `<update>.<parameter>.<name>`.
  Var Moment(std::string_view name, double initial = 0) const;

  // Replaces the parameter, or one of its moments.
  void Set(const Var& state, const Var& value) const;

 private:
  OptimizerState& optimizer_;
  Var parameter_;
  Var gradient_;
};

// One of optimizers.h, or any function like this one:
//
//   Minimize(loss, [](const ParameterUpdate& u) {
//     const Var mean = u.Moment("mean"), next = 0.9 * mean + 0.1 * u.gradient();
//     u.Set(mean, next);
//     u.Set(u.parameter(), u.parameter() - 1e-3 * Sign(next));
//   });
using Optimizer = std::function<void(const ParameterUpdate&)>;

// A list that may be absent, which is not the same as empty. It takes {a, b}, as Vars does.
struct OptionalVars : std::optional<Vars> {
  OptionalVars() = default;
  OptionalVars(std::initializer_list<Var> vars) : optional(vars) {}
  OptionalVars(const Vars& vars) : optional(vars) {}
  OptionalVars(const std::optional<Vars>& vars) : optional(vars) {}
};

struct OptimizerOptions {
  // Of the update; by default a fresh one. Programs on one scope that give a parameter the same
  // update share its moments.
  std::string name;

  // Those to train. By default, Minimize takes every parameter that the loss has a gradient for,
  // and ApplyGradients all that it is given.
  OptionalVars parameters;

  // Scales the gradients down together when their norm exceeds this. See ClipByGlobalNorm.
  std::optional<double> max_gradient_norm;
};

// Appends the backward pass of the scalar `loss` and a step of `optimizer`, and returns the name of
// that update, by which a run can select it. If it throws, the program is unchanged.
std::string Minimize(const Operand& loss, const Optimizer& optimizer,
                     const OptimizerOptions& options = {});

// The same for gradients from anywhere. A parameter whose gradient is an empty Var is left alone.
std::string ApplyGradients(const Vars& parameters, const Vars& gradients,
                           const Optimizer& optimizer, const OptimizerOptions& options = {},
                           Location at = Here::current());

}  // namespace opgrad
