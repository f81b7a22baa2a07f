#pragma once

#include "opgrad/framework/core/random.h"
#include "opgrad/framework/core/tensor.h"

namespace opgrad {

// How a piece of state gets its first value.
struct Init {
  enum Kind : uint8_t { kConstant, kUniform, kNormal, kValues };

  static Init Constant(double value) { return {kConstant, value}; }
  static Init Uniform(double low, double high) { return {kUniform, low, high}; }
  static Init Normal(double mean, double stddev) { return {kNormal, mean, stddev}; }
  static Init Values(const Tensor& values) { return {.kind = kValues, .values = values.Clone()}; }

  // Throws unless it can make a tensor of this type.
  void Check(const TensorType& type) const;
  Tensor Make(const TensorType& type, RandomKey key) const;

  Kind kind = kConstant;
  double a = 0;  // The value, the low end or the mean.
  double b = 0;  // The high end or the standard deviation.
  Tensor values;
};

}  // namespace opgrad
