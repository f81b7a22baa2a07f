#pragma once

#include <cmath>
#include <span>

#include "opgrad/framework/core/tensor.h"

// Each is false for a tensor of integers or bools.
namespace opgrad {

// No early exit, so that the loop is vectorised.
template <typename Predicate>
bool AnyFloat(const Tensor& tensor, Predicate holds) {
  if (!IsFloat(tensor.dtype())) return false;
  const Tensor packed = tensor.Packed();
  int found = 0;
  VisitDType<kFloats>(tensor.dtype(), [&]<typename T>() {
    for (T value : std::span(packed.data<T>(), packed.count())) found |= holds(value);
  });
  return found != 0;
}

inline bool HasNonFinite(const Tensor& tensor) {
  return AnyFloat(tensor, [](auto value) { return !std::isfinite(value); });
}

inline bool HasNan(const Tensor& tensor) {
  return AnyFloat(tensor, [](auto value) { return std::isnan(value); });
}

inline bool HasInfinity(const Tensor& tensor) {
  return AnyFloat(tensor, [](auto value) { return std::isinf(value); });
}

}  // namespace opgrad
