#pragma once

#include <concepts>
#include <iosfwd>

#include "opgrad/framework/core/tensor.h"

namespace opgrad {

// Writes ToString(value). As a template, it spares those who print nothing the cost of <ostream>.
template <typename Traits, typename T>
  requires std::same_as<T, Tensor> || std::same_as<T, TensorType> || std::same_as<T, Shape> ||
           std::same_as<T, DType>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const T& value) {
  return out << ToString(value);
}

}  // namespace opgrad
