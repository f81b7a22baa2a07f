#include "opgrad/tools/onnx/export/nodes.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace opgrad::onnx::exporting {
namespace {

Value Vector(GraphBuilder& graph, const Ints& list) {
  return graph.Constant(Tensor::FromVector(list, {std::ssize(list)}));
}

// Nothing unless every size is a constant.
std::optional<Ints> KnownSizes(const Values& sizes) {
  Ints known;
  for (const Value& size : sizes) {
    const Tensor* value = size.graph->Known(size);
    if (value == nullptr) return std::nullopt;
    known.push_back(value->item<int64_t>());
  }
  return known;
}

Values ToValues(const std::vector<Arg>& inputs) {
  Value beside;
  for (const Arg& input : inputs) {
    if (input.value) beside = input.value;
  }
  Values values;
  for (const auto& [value, number, list] : inputs) {
    if (number) {
      values.push_back(beside.graph->Constant(Tensor::Full({}, *number, beside.dtype)));
    } else {
      values.push_back(list ? Vector(*beside.graph, *list) : value);
    }
  }
  return values;
}

DType ResultDType(std::string_view type, const Values& inputs) {
  static const std::set<std::string_view> kPredicates = {
      "Equal", "Greater", "GreaterOrEqual", "IsInf", "IsNaN", "Less", "LessOrEqual"};
  static const std::set<std::string_view> kCounts = {"ArgMax", "ArgMin", "NonZero", "Shape"};
  if (kPredicates.contains(type)) return DType::kBool;
  return kCounts.contains(type) ? DType::kInt64 : inputs[type == "Where" ? 1 : 0].dtype;
}

}  // namespace

Value Emit(std::string_view type, const std::vector<Arg>& inputs, const NodeAttrs& attrs) {
  const Values values = ToValues(inputs);
  return values[0].graph->Add(type, values, attrs, {ResultDType(type, values)})[0];
}

Values EmitAll(std::string_view type, const std::vector<Arg>& inputs, const NodeAttrs& attrs,
               const std::vector<DType>& dtypes) {
  const Values values = ToValues(inputs);
  return values[0].graph->Add(type, values, attrs, dtypes);
}

Value operator+(const Arg& x, const Arg& y) { return Emit("Add", {x, y}); }
Value operator-(const Arg& x, const Arg& y) { return Emit("Sub", {x, y}); }
Value operator*(const Arg& x, const Arg& y) { return Emit("Mul", {x, y}); }
Value operator/(const Arg& x, const Arg& y) { return Emit("Div", {x, y}); }
Value operator<(const Arg& x, const Arg& y) { return Emit("Less", {x, y}); }
Value operator>(const Arg& x, const Arg& y) { return Emit("Greater", {x, y}); }
Value Equal(const Arg& x, const Arg& y) { return Emit("Equal", {x, y}); }

Value Where(const Value& condition, const Arg& x, const Arg& y) {
  return Emit("Where", {condition, x, y});
}

Value Cast(const Value& x, DType dtype) {
  if (x.dtype == dtype) return x;
  const NodeAttr to = NodeAttr::Int(static_cast<int64_t>(ElementOf(dtype)));
  Value result = EmitAll("Cast", {x}, {{"to", to}}, {dtype})[0];
  result.shape = x.shape;
  return result;
}

Value Transpose(const Value& x, const Ints& axes) {
  return std::ranges::is_sorted(axes) ? x
                                      : Emit("Transpose", {x}, {{"perm", NodeAttr::Ints(axes)}});
}

Value Unsqueeze(const Value& x, const Ints& axes) {
  return axes.empty() ? x : Emit("Unsqueeze", {x, axes});
}

Value Squeeze(const Value& x, const Ints& axes) {
  return axes.empty() ? x : Emit("Squeeze", {x, axes});
}

Value Gather(const Value& x, const Value& index, int64_t axis) {
  return Emit("Gather", {x, index}, {{"axis", NodeAttr::Int(axis)}});
}

Value SizeOf(GraphBuilder& graph, int64_t size) { return Vector(graph, {size}); }

Value SizeOf(const Value& x, int64_t axis) {
  if (x.shape && (*x.shape)[axis] != kUnknown) return SizeOf(*x.graph, (*x.shape)[axis]);
  NodeAttrs range = {{"start", NodeAttr::Int(axis)}};
  if (axis != -1) range["end"] = NodeAttr::Int(axis + 1);
  return Emit("Shape", {x}, range);
}

Values SizesOf(const Value& x) {
  Values sizes;
  for (int axis = 0; axis < x.shape.value().rank(); ++axis) sizes.push_back(SizeOf(x, axis));
  return sizes;
}

Value Product(GraphBuilder& graph, const Values& sizes) {
  if (const auto known = KnownSizes(sizes)) return SizeOf(graph, Shape(*known).count());
  return std::accumulate(sizes.begin() + 1, sizes.end(), sizes[0], std::multiplies<>());
}

Value Joined(GraphBuilder& graph, const Values& sizes) {
  if (const auto known = KnownSizes(sizes)) return Vector(graph, *known);
  if (sizes.size() == 1) return sizes[0];
  return Emit("Concat", {sizes.begin(), sizes.end()}, {{"axis", NodeAttr::Int(0)}});
}

Value Reshape(const Value& x, const Values& sizes) {
  return Emit("Reshape", {x, Joined(*x.graph, sizes)}, {{"allowzero", NodeAttr::Int(1)}});
}

Value Flat(const Value& x) {
  return x.shape && x.shape->rank() == 1 ? x : Reshape(x, {SizeOf(*x.graph, -1)});
}

Value Places(const Value& size) { return Emit("Range", {0, Squeeze(size, {0}), 1}); }

Ints Count(int64_t first, int64_t end) {
  Ints list(std::max<int64_t>(end - first, 0));
  std::iota(list.begin(), list.end(), first);
  return list;
}

}  // namespace opgrad::onnx::exporting
