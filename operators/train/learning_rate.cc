#include "opgrad/operators/train/learning_rate.h"

#include <cmath>
#include <numbers>

#include "opgrad/framework/core/error.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {
namespace {

double NotNegative(double value, std::string_view what) {
  OPGRAD_REQUIRE(std::isfinite(value) && value >= 0, what, " is ", value,
                 "; it must be finite and not negative.");
  return value;
}

void RequireSteps(int64_t steps, std::string_view schedule) {
  OPGRAD_REQUIRE(steps > 0, schedule, " is given ", steps, " steps; it needs at least 1.");
}

}  // namespace

LearningRate::LearningRate(double rate)
    : LearningRate([rate = NotNegative(rate, "the learning rate")](const Var& step) {
        return step.program().Constant(rate, step.dtype());
      }) {}

LearningRate::LearningRate(const Var& rate) : LearningRate([rate](const Var&) { return rate; }) {}

Var LearningRate::operator()(const Var& step) const {
  const Var rate = (*schedule_)(step);
  OPGRAD_REQUIRE(rate, "the learning rate is an empty Var.");
  OPGRAD_REQUIRE(&rate.graph() == &step.graph(), "the learning rate ", Quoted(rate.name()),
                 " belongs to another program.");
  OPGRAD_REQUIRE(IsFloat(rate.dtype()) && rate.rank() == 0, "the learning rate ",
                 Quoted(rate.name()), " is ", rate.type(), "; it must be a float scalar.");
  return rate.dtype() == DType::kFloat64 ? rate : Cast(rate, DType::kFloat64);
}

LearningRate WarmUp(int64_t steps, const LearningRate& then) {
  OPGRAD_REQUIRE(steps >= 0, "WarmUp is given ", steps, " steps; they must not be negative.");
  if (steps == 0) return then;
  return [=](const Var& step) {
    return Minimum((step + 1) / steps, 1) * then(Maximum(step - steps, 0));
  };
}

LearningRate StepDecay(const LearningRate& rate, int64_t every, double factor) {
  RequireSteps(every, "StepDecay");
  NotNegative(factor, "the factor of a decay");
  return [=](const Var& step) { return rate(step) * Pow(factor, Floor(step / every)); };
}

LearningRate ExponentialDecay(const LearningRate& rate, double factor) {
  return StepDecay(rate, 1, factor);
}

LearningRate CosineDecay(const LearningRate& rate, int64_t steps, double last) {
  RequireSteps(steps, "CosineDecay");
  NotNegative(last, "CosineDecay's last rate");
  return [=](const Var& step) {
    const Var angle = Minimum(step / steps, 1) * std::numbers::pi;
    return last + (rate(step) - last) * (1 + Cos(angle)) / 2;
  };
}

}  // namespace opgrad
