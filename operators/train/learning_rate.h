#pragma once

#include <concepts>
#include <functional>
#include <memory>

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

// A number, a float scalar Var (fed, or state that the host sets), or a schedule. None of them
// needs a new plan when its value changes.
class LearningRate {
 public:
  // Takes the number of steps that the optimizer has made, as a float64 scalar, and returns the
  // rate of the next: [](Var step) { return 0.1 * Rsqrt(step + 1); }
  using Schedule = std::function<Var(const Var& step)>;

  LearningRate(double rate);
  LearningRate(const Var& rate);
  template <std::invocable<const Var&> F>
    requires(!std::same_as<F, LearningRate>)
  LearningRate(F schedule) : schedule_(std::make_shared<Schedule>(std::move(schedule))) {}

  // The rate after `step` steps, as a float64 scalar.
  Var operator()(const Var& step) const;

  // Equal for copies of one rate.
  const void* identity() const { return schedule_.get(); }

 private:
  std::shared_ptr<const Schedule> schedule_;
};

// Rises in equal parts over `steps` steps, from 1 / `steps` of `then`'s first rate to all of it.
// `then` follows, counting from 0.
LearningRate WarmUp(int64_t steps, const LearningRate& then);

// rate * factor^floor(step / every)
LearningRate StepDecay(const LearningRate& rate, int64_t every, double factor = 0.1);

// rate * factor^step
LearningRate ExponentialDecay(const LearningRate& rate, double factor);

// Half a cosine wave from `rate` down to `last`, which it reaches after `steps` steps and keeps.
LearningRate CosineDecay(const LearningRate& rate, int64_t steps, double last = 0);

}  // namespace opgrad
