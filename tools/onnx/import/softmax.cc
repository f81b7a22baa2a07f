// Softmax, its relatives, and the losses over classes.

#include "opgrad/tools/onnx/import/softmax.h"

#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

// Before opset 13, the axes from `axis` on count as one.
Var AlongAxis(const Call& n, Var (*function)(const Var&, int64_t)) {
  const Var x = n[0];
  const int axis = NormalizeAxis(n.Int("axis", n.opset() < 13 ? 1 : -1), x.rank());
  if (n.opset() >= 13 || axis == x.rank() - 1) return function(x, axis);
  return Reshape(function(Flatten(x, axis), axis), x.sizes());
}

Var PlainSoftmax(const Var& x, int64_t axis) { return Softmax(x, axis); }

Var Hardmax(const Var& x, int64_t axis) {
  return MoveAxis(OneHot(ArgMax(x, axis), x.size(axis), x.dtype()), -1, axis);
}

Var NegativeLogLikelihood(const Call& n, const Var& log_probabilities) {
  RequireRank(log_probabilities, 2);
  Var label = As(n[1], DType::kInt64);
  const Var counts =
      n.Given("ignore_index") ? NotEqual(label, n.Int("ignore_index")) : Equal(label, label);
  label = Apply("normalize_index", {log_probabilities, Where(counts, label, 0)},
                {{"axis", 1}, {"from_end", false}});
  const Var weight = n.Has(2) ? Where(counts, Gather(n[2], label), 0) : Cast(counts, n[0].dtype());
  const Var picked = Squeeze(TakeAlongAxis(log_probabilities, Unsqueeze(label, 1), 1), 1);
  const Var loss = Where(counts, -picked, 0) * weight;
  const std::string_view reduction = n.Choice("reduction", {"mean", "sum", "none"});
  return reduction == "none" ? loss : reduction == "sum" ? Sum(loss) : Sum(loss) / Sum(weight);
}

Values SoftmaxCrossEntropy(Call& n) {
  const Var log_probabilities = PreciseLogSoftmax(n[0], 1);
  return {NegativeLogLikelihood(n, log_probabilities), log_probabilities};
}

const Converters kSoftmaxes = {
    {"Hardmax", 1, "axis", [](Call& n) { return AlongAxis(n, Hardmax); }},
    {"LogSoftmax", 1, "axis", [](Call& n) { return AlongAxis(n, PreciseLogSoftmax); }},
    {"NegativeLogLikelihoodLoss", 3, "ignore_index reduction",
     [](Call& n) { return NegativeLogLikelihood(n, n[0]); }},
    {"Softmax", 1, "axis", [](Call& n) { return AlongAxis(n, PlainSoftmax); }},
    {"SoftmaxCrossEntropyLoss", 3, "ignore_index reduction", SoftmaxCrossEntropy},
};

}  // namespace

Var PreciseLogSoftmax(const Var& x, int64_t axis) {
  const Var y = LogSoftmax(x, axis), dominant = y > -0.25;
  const Var others = Sum(Where(dominant, 0, Exp(y)), axis, true);
  return Where(dominant, Log1p(-Minimum(others, 0.5)), y);
}

}  // namespace opgrad::onnx
