#pragma once

#include <string_view>

#include "opgrad/operators/train/minimize.h"

namespace opgrad::cli {

// From text such as `adam` or `momentum(nesterov=true)`. `schedule` gets the optimizer's default
// rate, and returns the one to use.
Optimizer ParseOptimizer(std::string_view text,
                         const std::function<LearningRate(const LearningRate&)>& schedule);

}  // namespace opgrad::cli
