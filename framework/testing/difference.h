// The numeric side of the gradient check.

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "opgrad/framework/testing/instance.h"

namespace opgrad::testing {

// Turns normal draws into a direction of unit length in which no element is below 0.1 / sqrt(N), so
// that none can hide a wrong gradient.
std::vector<double> ToDirection(std::vector<double> normal);

// A direction that moves the elements of one leaf from `first` on.
struct Direction {
  int leaf;
  int64_t first;
  std::span<const double> values;
};

// What five evaluations along a direction say about the sum of output * output gradient.
struct Difference {
  double slope = 0;
  double terms = 0;     // The norm of the terms that `slope` sums, which may cancel.
  double size = 0;      // The norm of output * output gradient.
  double rounding = 0;  // How far rounding of the outputs may have moved `slope`.
  double roughness =
      0;  // How far a kink inside the step may have; NaN if an output left the reals.
  bool all_finite = true;
};

// Evaluates a function near its inputs, in float64 if it exists in float64.
class Differencer {
 public:
  // `native` is the function in the dtypes of `inputs`, and must outlive this.
  Differencer(const Function& function, const NamedTensors& inputs,
              const GradientCheckOptions& options, Instance& native);

  // Whether the evaluations are rounded to float32.
  bool coarse() const { return coarse_; }

  // The norm of a leaf, or that of all ones where that is 0; and the step that suits such a length.
  double Length(int leaf) const;
  double Step(double length) const { return (coarse_ ? 1e-2 : 1e-5) * length; }

  // `weights` are the output gradients, undefined for outputs that are not floats.
  Difference Along(const Direction& direction, double step, const std::vector<Tensor>& weights);

 private:
  std::unique_ptr<Instance> widened_;
  Instance* instance_;
  std::vector<Tensor> centre_;
  bool coarse_;
};

}  // namespace opgrad::testing
