#include "opgrad/operators/nn/norm.h"

#include "opgrad/framework/graph/graph.h"
#include "opgrad/operators/nn/batch_norm.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/slide.h"

namespace opgrad::onnx {
namespace {

double Epsilon(const Call& n) { return n.Float("epsilon", kNormEpsilon); }

void KeepRunning(const Var& old, const Var& running) {
  const Graph& graph = old.graph();
  bool free = graph.vars[old.id()].kind == VarNode::kState && !graph.vars[old.id()].trainable;
  for (const Update& update : graph.updates) free &= update.state != old.id();
  if (free) Assign(old, running, "statistics");
}

Values BatchNormalization(Call& n) {
  OPGRAD_REQUIRE(n.Bool("spatial", true), "statistics for each element are not supported.");
  const bool training = n.opset() < 14 ? n.Wants(1) || n.Wants(2) : n.Bool("training_mode");
  const Var x = n[0].rank() == 1 ? Unsqueeze(n[0], 1) : n[0];
  const auto input = [&](size_t i) { return As(n[i], x.dtype()); };
  const BatchNormResult result = functional::BatchNorm(x, input(1), input(2), input(3), input(4),
                                                       {.epsilon = Epsilon(n),
                                                        .momentum = n.Float("momentum", 0.9),
                                                        .training = training,
                                                        .unbiased = false});
  if (training && n.InMainGraph()) {
    KeepRunning(input(3), result.mean);
    KeepRunning(input(4), result.variance);
  }
  return {n[0].rank() == 1 ? Squeeze(result.y, 1) : result.y, result.mean, result.variance};
}

// The fast kernels take a scale and a bias in exactly the shape of the normalised axes.
Var RowNorm(const Call& n, std::string_view op) {
  const int axis = NormalizeAxis(n.Int("axis", -1), n[0].rank());
  const Attrs attrs = {{"axis", axis}, {"epsilon", Epsilon(n)}};
  const Shape row = n[0].shape().Slice(axis, n[0].rank());
  const auto fits = [&](size_t i) {
    return !n.Has(i) ||
           (Compatible(n[i].shape(), row) && (row.known() || n[i].shape().count() > 1));
  };
  if (fits(1) && fits(2)) return Apply(op, {n[0], n[1], n.Optional(2)}, attrs);
  const Var scaled = Apply(op, {n[0]}, attrs) * n[1];
  return n.Has(2) ? scaled + n[2] : scaled;
}

Values LayerNormalization(Call& n) {
  const Var y = RowNorm(n, "layer_norm");
  if (!n.Wants(1) && !n.Wants(2)) return {y};
  const Integers axes = AxisRange(NormalizeAxis(n.Int("axis", -1), y.rank()), y.rank());
  const Element stash = n.ElementAttr("stash_type", Element::kFloat32);
  const Var x = Cast(n[0], Carrier(stash));
  return {y, {Mean(x, axes, true), stash}, {Rsqrt(Variance(x, axes, true) + Epsilon(n)), stash}};
}

Var GroupNormalization(Call& n) {
  const int64_t groups = n.Int("num_groups");
  // Opset 18 has a scale and a bias for each group.
  const auto per_channel = [&](const Var& x) {
    return n.opset() >= 21 || x.shape() != Shape{groups} ? x : Repeated(x, 0, n[0].size(1));
  };
  return functional::GroupNorm(n[0], groups, per_channel(n[1]), per_channel(n[2]), Epsilon(n));
}

Var LpNormalization(Call& n) {
  const int64_t axis = n.Int("axis", -1);
  // A power would overflow or vanish long before the result does. The scale cancels.
  const Var largest = Apply("max", {Abs(StopGradient(n[0]))},
                            {{"axis", axis}, {"keepdims", true}, {"allow_empty", true}});
  const Var x = n[0] / Where(LogicalAnd(largest > 0, IsFinite(largest)), largest, 1);
  const Var norm = Norm(x, axis, true, n.Int("p", 2));
  return x / Where(Equal(norm, 0), 1, norm);
}

Var MeanVarianceNormalization(Call& n) {
  Integers axes = n.Ints("axes", {0, 2, 3});
  if (axes.empty()) axes = AxisRange(0, n[0].rank());
  return (n[0] - Mean(n[0], axes, true)) /
         (Sqrt(Variance(n[0], axes, true)) + n.Float("epsilon", 1e-9));
}

Var Lrn(Call& n) {
  const int64_t size = n.Int("size");
  OPGRAD_REQUIRE(size > 0, "its size must be positive.");
  const Slide channels{.size = size, .before = (size - 1) / 2, .after = size / 2};
  const Var mean = Mean(Unfold(Square(n[0]), 1, channels), 2);
  return n[0] / Pow(n.Float("bias", 1) + n.Float("alpha", 1e-4) * mean, n.Float("beta", 0.75));
}

const Converters kNorms = {
    {"BatchNormalization", 5, "epsilon is_test momentum spatial training_mode", BatchNormalization},
    {"GroupNormalization", 3, "epsilon num_groups stash_type", GroupNormalization},
    {"InstanceNormalization", 3, "epsilon",
     [](Call& n) { return functional::InstanceNorm(n[0], n[1], n[2], Epsilon(n)); }},
    {"LRN", 1, "alpha beta bias size", Lrn},
    {"LayerNormalization", 3, "axis epsilon stash_type", LayerNormalization},
    {"LpNormalization", 1, "axis p", LpNormalization},
    {"MeanVarianceNormalization", 1, "axes epsilon", MeanVarianceNormalization},
    {"RMSNormalization", 2, "axis epsilon stash_type",
     [](Call& n) { return RowNorm(n, "rms_norm"); }},
};

}  // namespace
}  // namespace opgrad::onnx
