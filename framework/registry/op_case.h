#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/registry/attribute.h"

namespace opgrad {

// Values in [low, high).
struct Interval {
  double low;
  double high;
};

// Stands in a record for a tensor of which only the shape is given. See Draw.
struct DrawnTensor {
  DrawnTensor(std::initializer_list<int64_t> shape, const std::optional<Interval>& range,
              std::nullptr_t)
      : shape(shape), range(range) {}

  std::initializer_list<int64_t> shape;
  std::optional<Interval> range;
};

// As an input: random values, from the slot's domain or from [low, high). As an output: any values.
inline DrawnTensor Draw(std::initializer_list<int64_t> shape) { return {shape, {}, nullptr}; }
inline DrawnTensor Draw(std::initializer_list<int64_t> shape, double low, double high) {
  return {shape, Interval{low, high}, nullptr};
}

// One tensor of an example or a sample as it is written in a record: {"X", {1.0, 2.0}} or
// {"X", Draw({2, 3})}. Repeat a slot's name to give it a list.
struct Given {
  Given(std::string_view slot, const Literal& values) : slot(slot), values(&values) {}
  Given(std::string_view slot, const DrawnTensor& drawn) : slot(slot), drawn(&drawn) {}

  std::string_view slot;
  const Literal* values = nullptr;
  const DrawnTensor* drawn = nullptr;
};

// A Given, kept.
struct CaseTensor {
  std::string slot;
  Shape shape;
  Tensor values;  // Undefined if drawn. Literals are float64, int64 or bool, as written.
  std::optional<Interval> range;
};

// One use of an operator: an example, a sample for its checks, or a use that it must refuse.
struct OpCase {
  std::vector<CaseTensor> inputs;
  Attrs attrs;
  std::vector<CaseTensor> outputs;  // An example's.
  std::string error;                // Part of the message that refuses an invalid use.
};

}  // namespace opgrad
