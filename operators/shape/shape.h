#pragma once

#include "opgrad/framework/graph/apply.h"
#include "opgrad/operators/axes.h"

// Making tensors, and changing their shape. docs/operators.md describes each operator.
namespace opgrad {

inline Var ShapeOf(const Operand& x) { return Apply("shape_of", {x}); }

inline Var FillConstant(const Program& program, const Sizes& shape, double value,
                        DType dtype = DType::kFloat32, Location at = Here::current()) {
  return Apply(program, "fill_constant", {shape}, {{"value", value}, {"dtype", dtype}}, at);
}
inline Var FillConstantBatchSizeLike(const Operand& input, const std::vector<int64_t>& shape,
                                     double value = 0, DType dtype = DType::kFloat32,
                                     int64_t input_dim_idx = 0, int64_t output_dim_idx = 0) {
  return Apply("fill_constant_batch_size_like", {input},
               {{"shape", shape},
                {"value", value},
                {"dtype", dtype},
                {"input_dim_idx", input_dim_idx},
                {"output_dim_idx", output_dim_idx}});
}
inline Var ZerosLike(const Operand& x) { return Apply("zeros_like", {x}); }
inline Var OnesLike(const Operand& x) { return Apply("ones_like", {x}); }

// The dtype is that of the Vars among the bounds; else float32 if any has a decimal point; else
// int64.
inline Var Arange(const Program& program, const Operand& start, const Operand& stop,
                  const Operand& step = 1) {
  return Apply(program, "arange", {start, stop, step}, {}, start.at());
}

// One size may be -1, for whatever is left.
inline Var Reshape(const Operand& x, const Sizes& shape) { return Apply("reshape", {x, shape}); }
inline Var Flatten(const Operand& x, int64_t start_axis = 0, int64_t stop_axis = -1) {
  return Apply("flatten", {x}, {{"start_axis", start_axis}, {"stop_axis", stop_axis}});
}
inline Var Squeeze(const Operand& x, const Axes& axis = {}) {
  return Apply("squeeze", {x}, axis.With());
}
inline Var Unsqueeze(const Operand& x, const Axes& axis) {
  return Apply("unsqueeze", {x}, axis.With());
}

// Without `axes`, reverses them.
inline Var Transpose(const Operand& x) { return Apply("transpose", {x}); }
inline Var Transpose(const Operand& x, const std::vector<int64_t>& axes) {
  return Apply("transpose", {x}, {{"axes", axes}});
}

inline Var BroadcastTo(const Operand& x, const Sizes& shape) {
  return Apply("broadcast_to", {x, shape});
}
inline Var BroadcastLike(const Operand& x, const Operand& like) {
  return Apply("broadcast_like", {x, like});
}
inline Var Tile(const Operand& x, const Sizes& reps) { return Apply("tile", {x, reps}); }
inline Vars Meshgrid(const Operands& xs, std::string_view indexing = "ij") {
  return ApplyAll("meshgrid", {xs}, {{"indexing", indexing}});
}

inline Var Concat(const Operands& xs, int64_t axis = 0) {
  return Apply("concat", {xs}, {{"axis", axis}});
}
inline Var Stack(const Operands& xs, int64_t axis = 0) {
  return Apply("stack", {xs}, {{"axis", axis}});
}
inline Vars Unstack(const Operand& x, int64_t axis = 0) {
  return ApplyAll("unstack", {x}, {{"axis", axis}});
}

// Into equal parts, or into parts of the given sizes.
inline Vars Split(const Operand& x, int64_t parts, int64_t axis = 0) {
  return ApplyAll("split", {x}, {{"parts", parts}, {"axis", axis}});
}
inline Vars SplitSizes(const Operand& x, const Sizes& sizes, int64_t axis = 0) {
  return ApplyAll("split", {x, sizes}, {{"axis", axis}});
}

// x[start:stop:step] along each of `axes`, as in Python. kEnd and -kEnd lie beyond either end.
inline constexpr int64_t kEnd = INT64_MAX;
inline Var Slice(const Operand& x, const std::vector<int64_t>& axes, const Sizes& starts,
                 const Sizes& stops, const std::vector<int64_t>& steps = {}) {
  return Apply("slice", {x, starts, stops}, {{"axes", axes}, {"steps", steps}});
}

// `before` and `after` have an entry for each axis. The modes are "constant", "reflect" and "edge".
inline Var Pad(const Operand& x, const Sizes& before, const Sizes& after,
               std::string_view mode = "constant", double value = 0) {
  return Apply("pad", {x, before, after}, {{"mode", mode}, {"value", value}});
}

inline Var Flip(const Operand& x, const Axes& axis = {}) { return Apply("flip", {x}, axis.With()); }
inline Var Roll(const Operand& x, const std::vector<int64_t>& shift, const Axes& axis = {}) {
  return Apply("roll", {x}, axis.With({{"shift", shift}}));
}
inline Var Tril(const Operand& x, int64_t k = 0) { return Apply("tril", {x}, {{"k", k}}); }
inline Var Triu(const Operand& x, int64_t k = 0) { return Apply("triu", {x}, {{"k", k}}); }

// NumPy's take, and its two inverses: `updates` has the shape that Gather would give.
inline Var Gather(const Operand& x, const Operand& index, int64_t axis = 0) {
  return Apply("gather", {x, index}, {{"axis", axis}});
}
inline Var Scatter(const Operand& x, const Operand& index, const Operand& updates,
                   int64_t axis = 0) {
  return Apply("scatter", {x, index, updates}, {{"axis", axis}});
}
inline Var ScatterAdd(const Operand& x, const Operand& index, const Operand& updates,
                      int64_t axis = 0) {
  return Apply("scatter_add", {x, index, updates}, {{"axis", axis}});
}

inline Var TakeAlongAxis(const Operand& x, const Operand& index, int64_t axis = -1) {
  return Apply("take_along_axis", {x, index}, {{"axis", axis}});
}
inline Var OneHot(const Operand& index, const Size& depth, DType dtype = DType::kFloat32) {
  return Apply("one_hot", {index, depth}, {{"dtype", dtype}});
}

// Their sizes depend on the data.
inline Var Nonzero(const Operand& x) { return Apply("nonzero", {x}); }
inline Var MaskedSelect(const Operand& x, const Operand& mask) {
  return Apply("masked_select", {x, mask});
}

}  // namespace opgrad
