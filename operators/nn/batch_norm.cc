#include "opgrad/operators/nn/kernel/batch_norm.h"

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/collective/collective.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

std::vector<Shape> OutputShapes(const OpInfo& op) {
  Shape x = op.shape("X");
  OPGRAD_REQUIRE(x.rank() >= 2, op.Describe("X"), "; it needs a batch axis and a channel axis.");
  OPGRAD_REQUIRE(op.Has("Mean") == op.Has("Variance"), "give both Mean and Variance, or neither.");
  int64_t& channels = x[op.Int("axis")];
  for (const char* slot : {"Scale", "Bias", "Mean", "Variance"}) {
    if (!op.Has(slot)) continue;
    OPGRAD_REQUIRE(Compatible(op.shape(slot), {channels}), op.Describe("X"), " and ",
                   op.Describe(slot), "; ", slot, " needs one value for each channel, along axis ",
                   op.Int("axis"), " of X.");
    if (channels == kUnknown) channels = op.shape(slot)[0];
  }
  return {x, {channels}, {channels}, {channels}, {channels}};
}

Vars Normalize(const OpContext& op, const Var& x) {
  std::vector<int64_t> others;
  Size size = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == AxisOf(op)) continue;
    others.push_back(axis);
    size = size * x.size(axis);
  }
  const auto spread = [&](const Var& per_channel) { return Unsqueeze(per_channel, others); };
  const auto total = [&](const Var& part) { return SyncsStatistics(op) ? AllReduce(part) : part; };
  const Var count = total(Operand(size).In(op.program(), x.dtype()));
  const bool fixed = HasFixedStatistics(op);

  const Var mean = fixed ? op.Input("Mean") : total(Sum(x, others)) / Maximum(count, 1);
  const Var centred = x - spread(mean);
  const Var squares = fixed ? Var() : total(Sum(Square(centred), others));
  const Var variance = fixed ? op.Input("Variance") : squares / Maximum(count, 1);
  const Var inverse_std = Rsqrt(variance + op.Float("epsilon"));
  Var y = centred * spread(op.Has("Scale") ? inverse_std * op.Input("Scale") : inverse_std);
  if (op.Has("Bias")) y = y + spread(op.Input("Bias"));

  const auto running = [&](std::string_view slot, const Var& batch) {
    const Var old = op.Input(slot);
    if (!old) return batch;
    if (fixed) return old;
    const double momentum = op.Float("momentum");
    return Where(count > 0, momentum * old + (1 - momentum) * batch, old);
  };
  const Var estimate = !fixed && op.Bool("unbiased") ? squares / Maximum(count - 1, 1) : variance;
  return {y, running("Mean", mean), running("Variance", estimate), mean, inverse_std};
}

}  // namespace

OPGRAD_REGISTER_OP(batch_norm)
    .Doc(
        "Y = (X - mean) / sqrt(variance + epsilon) * Scale + Bias, channel by channel. In "
        "training, mean and variance (biased) are the batch's, taken over every other axis, and "
        "MeanOut and VarianceOut are the running Mean and Variance after this batch: momentum * "
        "old + (1 - momentum) * new. Otherwise Mean and Variance are used, have gradients, and "
        "pass through. Without them, the batch's statistics are used and returned in either mode. "
        "Y has X's shape, and every other slot one value a channel. PyTorch's momentum is 1 minus "
        "this one, and it refuses a single value a channel, which here gives Bias. An empty batch "
        "leaves the running statistics as they are.")
    .Input("X")
    .Input("Scale", kOptional)
    .Input("Bias", kOptional)
    .Input("Mean", kOptional)
    .Input("Variance", kOptional)
    .Domain("Variance", 0.5, 2)
    .Output("Y", kNotInGradient)
    .Output("MeanOut", kNotInGradient)
    .Output("VarianceOut", kNotInGradient)
    .Output("SavedMean", kIntermediate)
    .Output("SavedInverseStd", kIntermediate)
    .Attr("axis", 1, "The channel axis.")
    .Attr("epsilon", 1e-5, "Added to the variance.")
    .Range(0)
    .Attr("momentum", 0.9, "The share of the old running value that is kept.")
    .Range(0, 1)
    .Attr("training", true, "Whether to use the batch's statistics.")
    .Attr("unbiased", true,
          "Whether the variance of m values enters VarianceOut times m / max(m - 1, 1). ONNX's "
          "does not.")
    .Attr("sync_stats", false, "Whether the batch is that of all ranks together.")
    .Shape(OutputShapes)
    .Body(Normalize)
    .ChannelsLast({"X", "Y"},
                  [](const OpInfo& op, bool arriving) {
                    return arriving && op.Int("axis") == 1 ? Attrs{{"axis", -1}} : Attrs();
                  })
    .FastKernel([]<typename T>(const KernelContext& k) { return BindBatchNorm<T>(k); })
    .Example({{"X", {{1.0}, {2.0}, {3.0}, {4.0}}}, {"Mean", {0.0}}, {"Variance", {1.0}}},
             {{"Y", {{-1.341635}, {-0.447212}, {0.447212}, {1.341635}}},
              {"MeanOut", {0.25}},
              {"VarianceOut", {1.066667}}})
    .Sample({{"X", Draw({3, 2, 9, 9})},
             {"Scale", Draw({2})},
             {"Bias", Draw({2})},
             {"Mean", Draw({2})},
             {"Variance", Draw({2})}})
    .Sample({{"X", Draw({2, 3, 70})},
             {"Scale", Draw({3})},
             {"Mean", Draw({3})},
             {"Variance", Draw({3})}},
            {{"training", false}})
    .Sample({{"X", Draw({7, 21})},
             {"Bias", Draw({21})},
             {"Mean", Draw({21})},
             {"Variance", Draw({21})}},
            {{"training", false}})
    .Sample({{"X", Draw({4, 5, 21})}, {"Scale", Draw({21})}, {"Bias", Draw({21})}},
            {{"axis", -1}, {"unbiased", false}})
    .Sample({{"X", Draw({5, 2, 3})}, {"Scale", {0.0, 1.0}}})
    .Sample({{"X", Draw({3, 8})}}, {{"axis", 0}})
    .Sample(
        {{"X", Draw({6, 3})}, {"Scale", Draw({3})}, {"Mean", Draw({3})}, {"Variance", Draw({3})}},
        {{"sync_stats", true}})
    .Sample(
        {{"X", Draw({0, 3})}, {"Scale", Draw({3})}, {"Mean", Draw({3})}, {"Variance", Draw({3})}},
        {{"sync_stats", true}})
    .Sample(
        {{"X", Draw({0, 2})}, {"Scale", Draw({2})}, {"Mean", Draw({2})}, {"Variance", Draw({2})}})
    .Invalid({{"X", Draw({4})}}, {}, "channel axis")
    .Invalid({{"X", Draw({4, 3})}, {"Scale", Draw({4})}}, {}, "one value for each channel")
    .Invalid({{"X", Draw({4, 3})}, {"Mean", Draw({3})}}, {}, "both Mean and Variance");

// Impure, since with sync_stats it must join the other ranks even if all its results are empty.
OPGRAD_REGISTER_OP(batch_norm_grad)
    .Body(GradientOfBody)
    .Impure()
    .FastKernel([]<typename T>(const KernelContext& k) { return BindBatchNormGrad<T>(k); });

}  // namespace opgrad
