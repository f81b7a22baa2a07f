// Export rules for reductions and products.

#include <algorithm>
#include <cmath>
#include <map>

#include "opgrad/operators/linalg/subscripts.h"
#include "opgrad/operators/reduce/reduction.h"
#include "opgrad/tools/onnx/export/rule.h"

namespace opgrad::onnx::exporting {
namespace {

Value Reduce(std::string_view type, const Value& x, const Ints& axes, bool keepdims) {
  if (axes.empty()) return x;
  return Emit(type, {x, axes}, {{"keepdims", NodeAttr::Int(keepdims ? 1 : 0)}});
}

Value Reduce(std::string_view type, const Op& op, const Value& x) {
  return Reduce(type, x, ReducedAxes(op), op.Bool("keepdims"));
}

// X in the dtype that it is added or multiplied up in.
Value Terms(const Op& op) { return Cast(op.Input("X"), op.type("Out").dtype); }

Value Extreme(const Op& op, std::string_view type) {
  const Value extreme = Reduce(type, op, op.Input("X"));
  if (extreme.dtype == op.dtype()) return extreme;
  // That of no elements is a limit of the wider dtype.
  return Emit("Clip", {extreme, 0, op.dtype() == DType::kBool ? 1.0 : UINT8_MAX});
}

// ONNX leaves the mean of no elements open.
Value Mean(const Op& op) {
  const auto has_elements = [&](int64_t axis) { return op.shape("X")[axis] > 0; };
  if (!std::ranges::all_of(ReducedAxes(op), has_elements)) return {};
  return Reduce("ReduceMean", op, op.Input("X"));
}

Value PlaceOfExtreme(const Op& op, std::string_view type) {
  const Ints axes = ReducedAxes(op);
  const bool flat = axes.size() != 1;
  const Value place =
      Emit(type, {flat ? Flat(op.Input("X")) : op.Input("X")},
           {{"axis", NodeAttr::Int(flat ? 0 : axes[0])}, {"keepdims", NodeAttr::Int(0)}});
  return op.Bool("keepdims") ? Unsqueeze(place, axes) : place;
}

Values TopK(const Op& op) {
  const Value x = op.Input("X");
  if (op.PartialInts("k")[0] == 0) {  // Which ONNX does not allow.
    const Value none = Emit("Slice", {x, Ints{0}, Ints{0}, Ints{op.Axis()}});
    return {none, none};
  }
  return EmitAll(
      "TopK", {x, op.Sizes("k")[0]},
      {{"axis", NodeAttr::Int(op.Axis())}, {"largest", NodeAttr::Int(op.Bool("largest") ? 1 : 0)}},
      {x.dtype, DType::kInt64});
}

Value CumSum(const Op& op) {
  const Value axis = op.graph().Constant(Tensor::Of(op.Axis(), DType::kInt64));
  return Emit("CumSum", {Terms(op), axis},
              {{"reverse", NodeAttr::Int(op.Bool("reverse") ? 1 : 0)}});
}

// Whether an unknown size of Like is 1 shows only in the run. That axis of X is cut in two: into
// the repeats, which are summed, and Like's size.
Value SumToLike(const Op& op) {
  const Value x = op.Input("X"), like = op.Input("Like");
  const Shape &from = op.shape("X"), &to = op.shape("Like");
  Values sizes;
  Ints summed;
  for (int axis = 0, own = to.rank() - from.rank(); axis < from.rank(); ++axis, ++own) {
    const Value size = SizeOf(x, axis);
    const int64_t kept = own < 0 ? 1 : to[own];
    const bool open = kept == kUnknown && from[axis] != 1;
    if (open || (kept == 1 && from[axis] != 1)) summed.push_back(std::ssize(sizes));
    if (open) {
      const Value part = SizeOf(like, own);
      sizes.insert(sizes.end(), {Where(Equal(part, 1), size, 1), part});
    } else {
      sizes.push_back(size);
    }
  }
  if (summed.empty() && from.rank() == to.rank()) return x;
  const Value cut = sizes.size() == from.rank() ? x : Reshape(x, sizes);
  return Reshape(Reduce("ReduceSum", cut, summed, false), SizesOf(like));
}

int64_t KnownSize(const Op& op, int axis) {
  OPGRAD_REQUIRE(op.shape("X")[axis] != kUnknown,
                 "needs to know the size of its axis. Declare it in place of -1.");
  return op.shape("X")[axis];
}

// What a scan has seen `steps` elements earlier, and `first` where there was nothing.
Value Delayed(const Op& op, const Value& x, int64_t steps, double first) {
  const int64_t shift = op.Bool("reverse") ? -steps : steps;
  return Emit("Pad", {x, Ints{shift, -shift}, first, Ints{op.Axis()}});
}

// Each round doubles the number of steps that one multiply-add stands for.
Value LinearRecurrence(const Op& op) {
  const int64_t length = KnownSize(op, op.Axis());
  if (length == 0) return op.Input("X");
  Value factor = Delayed(op, op.Input("X"), 1, 0);
  Value out = Delayed(op, op.Input("Addend"), 1, op.Float("initial"));
  for (int64_t steps = 1; steps < length; steps *= 2) {
    out = out + factor * Delayed(op, out, steps, 0);
    factor = factor * Delayed(op, factor, steps, 0);
  }
  return out;
}

// ONNX's own operators for these two are later than most runtimes.
Value CumProd(const Op& op) {
  Value out = Terms(op);
  for (int64_t steps = 1; steps < KnownSize(op, op.Axis()); steps *= 2) {
    out = out * Delayed(op, out, steps, 1);
  }
  return out;
}

Value LogCumSumExp(const Op& op) {
  Value out = op.Input("X");
  for (int64_t steps = 1; steps < KnownSize(op, op.Axis()); steps *= 2) {
    const Value earlier = Delayed(op, out, steps, -INFINITY);
    const Value gap = Where(Equal(out, earlier), 0, Emit("Abs", {out - earlier}));
    out = Emit("Max", {out, earlier}) + Emit("Log", {1 + Emit("Exp", {0.0 - gap})});
  }
  return out;
}

// The signed determinants of all minors.
Value Cofactors(const Op& op) {
  const int rows = op.shape("X").rank() - 2;
  const int64_t size = KnownSize(op, rows);
  if (size <= 1) return op.Full(SizesOf(op.Input("X")), 1, op.dtype());
  const Value left_out = Unsqueeze(Places(SizeOf(op.graph(), size)), {1});
  const Value place = Places(SizeOf(op.graph(), size - 1));
  const Value others = Where(place < left_out, place, place + 1);
  Ints axes = Count(0, rows + 4);
  std::swap(axes[rows + 1], axes[rows + 2]);
  const Value minors =
      Transpose(Gather(Gather(op.Input("X"), others, rows + 1), others, rows), axes);
  const Value odd = Emit("Mod", {left_out + Transpose(left_out, {1, 0}), 2});
  return Emit("Det", {minors}) * Cast(1 - 2 * odd, op.dtype());
}

Value Gemm(const Op& op) {
  const auto factor = [&](const char* slot, const char* transposed) {
    Ints axes = Count(0, op.shape(slot).rank());
    if (op.Bool(transposed)) std::swap(axes.end()[-2], axes.end()[-1]);
    return Transpose(op.Input(slot), axes);
  };
  return Emit("MatMul", {factor("X", "transpose_x"), factor("Y", "transpose_y")});
}

Value Einsum(const Op& op) {
  const Subscripts subscripts(op);
  OPGRAD_REQUIRE(subscripts.sizes.size() <= 26, "has more labels than ONNX's 26.");
  std::string equation = StrCat(Join(subscripts.inputs, ","), "->", subscripts.output);
  for (char& label : equation) {
    const auto found = subscripts.sizes.find(label);
    if (found == subscripts.sizes.end()) continue;
    label = static_cast<char>('a' + std::distance(subscripts.sizes.begin(), found));
  }
  const Values& inputs = op.Inputs("X");
  return Emit("Einsum", {inputs.begin(), inputs.end()}, {{"equation", NodeAttr::String(equation)}});
}

const Rules kRules = {
    {"arg_top_k", [](const Op& op) { return TopK(op)[1]; }},
    {"argmax", [](const Op& op) { return PlaceOfExtreme(op, "ArgMax"); }},
    {"argmin", [](const Op& op) { return PlaceOfExtreme(op, "ArgMin"); }},
    {"cofactors", Cofactors},
    {"cumprod", CumProd},
    {"cumsum", CumSum},
    Renamed("det", "Det"),
    {"einsum", Einsum},
    {"gemm", Gemm},
    {"linear_recurrence", LinearRecurrence},
    {"logcumsumexp", LogCumSumExp},
    Renamed("matmul", "MatMul"),
    {"max", [](const Op& op) { return Extreme(op, "ReduceMax"); }},
    {"mean", Mean},
    {"min", [](const Op& op) { return Extreme(op, "ReduceMin"); }},
    {"prod", [](const Op& op) { return Reduce("ReduceProd", op, Terms(op)); }},
    {"sum", [](const Op& op) { return Reduce("ReduceSum", op, Terms(op)); }},
    {"sum_to_like", SumToLike},
    {"top_k", TopK},
};

}  // namespace
}  // namespace opgrad::onnx::exporting
