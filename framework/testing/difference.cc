#include "opgrad/framework/testing/difference.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace opgrad::testing {
namespace {

// Sums over the output elements. Differences are taken element by element, before the sum, so that
// the sum's own rounding stays out of them.
struct Sums {
  // `y` holds one element's values at -2, -1, 0, 1 and 2 steps.
  void Add(const std::array<double, 5>& y, double weight) {
    if (!std::ranges::all_of(y, [](double value) { return std::isfinite(value); })) {
      // One that stays as it is, such as a mask's -inf, has no part in the derivative.
      const auto stays = [&](double v) { return v == y[2] || (std::isnan(v) && std::isnan(y[2])); };
      if (!std::ranges::all_of(y, stays)) third = NAN;
      all_finite = false;
      return;
    }
    const auto square = [weight](long double value) { return weight * value * weight * value; };
    const double near = y[3] - y[1], far = y[4] - y[0];
    const double change = (8 * near - far) / 12;
    slope += weight * change;
    terms += square(change);
    size += square(std::max({std::abs(y[0]), std::abs(y[2]), std::abs(y[4])}));
    third += square(far / 2 - near);
    fourth += square((y[0] - y[2]) + (y[4] - y[2]) - 4 * ((y[1] - y[2]) + (y[3] - y[2])));
  }

  long double slope = 0, terms = 0, size = 0, third = 0, fourth = 0;
  bool all_finite = true;
};

double Root(long double value) { return static_cast<double>(std::sqrt(value)); }

}  // namespace

std::vector<double> ToDirection(std::vector<double> normal) {
  const double total = std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0);
  const auto count = static_cast<double>(normal.size());
  for (double& z : normal) {
    const double share = total > 0 ? z * z / total : 1 / count;
    z = std::copysign(std::sqrt(0.99 * share + 0.01 / count), z);
  }
  return normal;
}

Differencer::Differencer(const Function& function, const NamedTensors& inputs,
                         const GradientCheckOptions& options, Instance& native)
    : instance_(&native), coarse_(native.HasFloat32()) {
  if (coarse_) {
    NamedTensors wide = inputs;
    for (NamedTensor& input : wide) {
      if (IsFloat(input.value.dtype())) input.value = input.value.As(DType::kFloat64);
    }
    try {
      widened_ = std::make_unique<Instance>(function, wide, options);
      widened_->TakeValuesOf(native);
      centre_ = widened_->Run();
      instance_ = widened_.get();
      coarse_ = widened_->HasFloat32();
    } catch (const Error&) {
      widened_.reset();  // The function exists only in float32.
    }
  }
  if (!widened_) centre_ = native.Run();
}

double Differencer::Length(int leaf) const {
  const Tensor& value = instance_->values()[leaf];
  long double total = 0;
  for (long double x : value.ToVector()) total += std::isfinite(x) ? x * x : 0;
  return Root(total > 0 ? total : static_cast<long double>(value.count()));
}

Difference Differencer::Along(const Direction& direction, double step,
                              const std::vector<Tensor>& weights) {
  std::vector<Tensor> values = instance_->values();
  const Tensor start = values[direction.leaf];
  std::array<std::vector<Tensor>, 5> outputs;
  outputs[2] = centre_;
  for (int steps : {-2, -1, 1, 2}) {
    const Tensor moved = start.As(DType::kFloat64).Clone();
    double* element = moved.mutable_data<double>() + direction.first;
    for (double d : direction.values) *element++ += steps * step * d;
    values[direction.leaf] = moved.As(start.dtype());
    outputs[steps + 2] = instance_->Run(instance_->outputs(), values);
  }

  Sums sums;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!weights[i].defined()) continue;
    std::array<std::vector<double>, 5> y;
    for (size_t k = 0; k < y.size(); ++k) {
      // A size that depends on the data has jumped.
      if (outputs[k][i].shape() != weights[i].shape()) return {.roughness = NAN};
      y[k] = outputs[k][i].ToVector();
    }
    const std::vector<double> weight = weights[i].ToVector();
    for (size_t j = 0; j < weight.size(); ++j) {
      sums.Add({y[0][j], y[1][j], y[2][j], y[3][j], y[4][j]}, weight[j]);
    }
  }
  return {.slope = static_cast<double>(sums.slope / step),
          .terms = Root(sums.terms) / step,
          .size = Root(sums.size),
          .rounding = 8 * (coarse_ ? FLT_EPSILON : DBL_EPSILON) * Root(sums.size) / step,
          .roughness = 4 * (Root(sums.third) + Root(sums.fourth)) / step,
          .all_finite = sums.all_finite};
}

}  // namespace opgrad::testing
