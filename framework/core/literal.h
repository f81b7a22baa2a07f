#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "opgrad/framework/core/dtype.h"

namespace opgrad {

class Tensor;

// A number or nested lists of numbers written in source, as in {{1.0, 2.0}, {3.0, 4.0}}, or a
// Tensor. It refers to its lists without owning them, so use it as a parameter only.
class Literal {
 public:
  template <std::floating_point T>
  Literal(T value) : dtype_(DType::kFloat64), real_(value) {}
  template <std::integral T>
  Literal(T value)
      : dtype_(std::same_as<T, bool> ? DType::kBool : DType::kInt64),
        integer_(static_cast<int64_t>(value)) {}
  Literal(std::initializer_list<Literal> items) : is_list_(true), items_(items) {}
  Literal(const Tensor& tensor) : tensor_(&tensor) {}

  // Without a dtype: float64 if any number has a decimal point or there is none, else int64 or
  // bool. Ragged lists, and numbers that an integer `dtype` cannot hold, are Errors.
  Tensor ToTensor(std::optional<DType> dtype = {}) const;

 private:
  friend class LiteralReader;

  DType dtype_ = DType::kFloat64;
  bool is_list_ = false;
  double real_ = 0;
  int64_t integer_ = 0;
  std::initializer_list<Literal> items_;
  const Tensor* tensor_ = nullptr;
};

}  // namespace opgrad
