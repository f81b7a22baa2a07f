// Reductions and running totals.

#include "opgrad/operators/reduce/reduce.h"

#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

constexpr const char* kReduceAttrs = "axes keepdims noop_with_empty_axes";

Var Reduce(const Call& n, std::string_view op, const Var& x, Attrs attrs = {}) {
  Integers axes = n.AxesAt(1);
  if (axes.empty() && !n.Bool("noop_with_empty_axes")) axes = AxisRange(0, x.rank());
  return Apply(op, {x}, attrs.Set("axis", axes).Set("keepdims", n.Bool("keepdims", true)));
}

// For what is defined on floats alone. Back gives any result the input's dtype again.
Var Real(const Call& n) { return IsFloat(n[0].dtype()) ? n[0] : Cast(n[0], DType::kFloat64); }
Var Back(const Call& n, const Var& result) { return As(result, n[0].dtype()); }

Values ArgExtreme(const Call& n, std::string_view op) {
  const int64_t axis = n.Int("axis", 0);
  const Attrs attrs = {{"axis", axis}, {"keepdims", n.Bool("keepdims", true)}};
  if (!n.Bool("select_last_index")) return {Index(Apply(op, {n[0]}, attrs))};
  return {Index((n[0].size(axis) - 1) - Apply(op, {Flip(n[0], axis)}, attrs))};
}

Var Running(const Call& n, std::string_view op, double identity) {
  const int64_t axis = n.Require(n[1], "its axis").item<int64_t>();
  const bool reverse = n.Bool("reverse");
  const int64_t shift = !n.Bool("exclusive") ? 0 : reverse ? -1 : 1;
  const Var x = PadAxis(n[0], axis, shift, -shift, identity);
  return Back(n, Apply(op, {x}, {{"axis", axis}, {"reverse", reverse}}));
}

const Converters kReductions = {
    {"ArgMax", 1, "axis keepdims select_last_index",
     [](Call& n) { return ArgExtreme(n, "argmax"); }},
    {"ArgMin", 1, "axis keepdims select_last_index",
     [](Call& n) { return ArgExtreme(n, "argmin"); }},
    {"CumProd", 2, "exclusive reverse", [](Call& n) { return Running(n, "cumprod", 1); }},
    {"CumSum", 2, "exclusive reverse", [](Call& n) { return Running(n, "cumsum", 0); }},
    {"LogCumSumExp", 1, "axis", [](Call& n) { return LogCumSumExp(n[0], n.Int("axis", 0)); }},
    {"ReduceL1", 2, kReduceAttrs, [](Call& n) { return Back(n, Reduce(n, "sum", Abs(n[0]))); }},
    {"ReduceL2", 2, kReduceAttrs, [](Call& n) { return Back(n, Reduce(n, "norm", Real(n))); }},
    {"ReduceLogSum", 2, kReduceAttrs,
     [](Call& n) { return Back(n, Log(Reduce(n, "sum", Real(n)))); }},
    {"ReduceLogSumExp", 2, kReduceAttrs,
     [](Call& n) { return Back(n, Reduce(n, "logsumexp", Real(n))); }},
    {"ReduceMax", 2, kReduceAttrs,
     [](Call& n) { return Reduce(n, "max", n[0], {{"allow_empty", true}}); }},
    {"ReduceMean", 2, kReduceAttrs, [](Call& n) { return Back(n, Reduce(n, "mean", Real(n))); }},
    {"ReduceMin", 2, kReduceAttrs,
     [](Call& n) { return Reduce(n, "min", n[0], {{"allow_empty", true}}); }},
    {"ReduceProd", 2, kReduceAttrs, [](Call& n) { return Back(n, Reduce(n, "prod", n[0])); }},
    {"ReduceSum", 2, kReduceAttrs, [](Call& n) { return Back(n, Reduce(n, "sum", n[0])); }},
    {"ReduceSumSquare", 2, kReduceAttrs,
     [](Call& n) { return Back(n, Reduce(n, "sum", Square(n[0]))); }},
};

}  // namespace
}  // namespace opgrad::onnx
