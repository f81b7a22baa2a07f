// The part of the gradient check that reverse and forward mode share.

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "opgrad/framework/testing/difference.h"

namespace opgrad::testing {

// A directional derivative of the sum of output * output gradient, as the framework computes it.
struct Claim {
  double slope = 0;
  double terms = 0;  // The norm of the terms that `slope` sums.
};

struct SlopeCheck {
  // Tests each checked leaf by itself, along its slice of random directions.
  CheckResult Run() const;

  std::string what;  // For messages: "the gradient".
  const Instance& native;
  Differencer& differencer;
  const std::vector<Tensor>& weights;
  double relative_tolerance;
  uint64_t seed;

  // With a key, computed with other roundings, which the key picks.
  std::function<Claim(const Direction&, const std::optional<RandomKey>&)> claim;
};

}  // namespace opgrad::testing
