#pragma once

// What export rules are written with: each function adds ONNX nodes to the graph of its values.

#include <initializer_list>
#include <string_view>
#include <vector>

#include "opgrad/tools/onnx/export/graph_builder.h"

namespace opgrad::onnx::exporting {

using Ints = std::vector<int64_t>;

// An input of a node: a value, a number in the dtype of the last value beside it, or a list, which
// becomes an int64 vector.
struct Arg {
  Arg(const Value& value) : value(value) {}
  Arg(double number) : number(number) {}
  Arg(Ints list) : list(std::move(list)) {}

  Value value;
  std::optional<double> number;
  std::optional<Ints> list;
};

// A node with one output, which has the dtype of its first input unless ONNX says otherwise.
Value Emit(std::string_view type, const std::vector<Arg>& inputs, const NodeAttrs& attrs = {});

// The same with an output for each of `dtypes`.
Values EmitAll(std::string_view type, const std::vector<Arg>& inputs, const NodeAttrs& attrs,
               const std::vector<DType>& dtypes);

Value operator+(const Arg& x, const Arg& y);
Value operator-(const Arg& x, const Arg& y);
Value operator*(const Arg& x, const Arg& y);
Value operator/(const Arg& x, const Arg& y);
Value operator<(const Arg& x, const Arg& y);
Value operator>(const Arg& x, const Arg& y);
Value Equal(const Arg& x, const Arg& y);

// One of the two choices must be a value.
Value Where(const Value& condition, const Arg& x, const Arg& y);

// These add no node where nothing is to be done.
Value Cast(const Value& x, DType dtype);
Value Transpose(const Value& x, const Ints& axes);
Value Unsqueeze(const Value& x, const Ints& axes);
Value Squeeze(const Value& x, const Ints& axes);

Value Gather(const Value& x, const Value& index, int64_t axis = 0);

// A size is an int64 vector of one element, and a shape is a list of them. They are constants where
// the program knows them.
Value SizeOf(GraphBuilder& graph, int64_t size);
Value SizeOf(const Value& x, int64_t axis);
Values SizesOf(const Value& x);
Value Product(GraphBuilder& graph, const Values& sizes);
Value Joined(GraphBuilder& graph, const Values& sizes);

Value Reshape(const Value& x, const Values& sizes);
Value Flat(const Value& x);

// 0, 1, ... below `size`, as int64.
Value Places(const Value& size);

// `first`, `first` + 1, ... below `end`.
Ints Count(int64_t first, int64_t end);

}  // namespace opgrad::onnx::exporting
