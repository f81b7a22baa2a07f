// Losses that compare each element with a target of its own.

#include <limits>
#include <numeric>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/piecewise_loops.h"
#include "opgrad/operators/reduce/fold_loops.h"
#include "opgrad/operators/reduce/reduce.h"

namespace opgrad {
namespace {

// Broadcasting [N, 1] against [N] would compare every prediction with every target.
Shape LossShape(const OpInfo& op) {
  OPGRAD_REQUIRE(Compatible(op.shape("X"), op.shape("Target")), op.Describe("X"), " and ",
                 op.Describe("Target"), "; they must have the same shape. Reshape one of them.");
  return op.String("reduction") == "none" ? op.shape("X") : Shape();
}

void ElementwiseLoss(OpBuilder& record) {
  record.Input("X")
      .Input("Target")
      .Output("Out", kNotInGradient)
      .Attr("reduction", "mean", "How the elements' losses are combined.")
      .OneOf({"mean", "sum", "none"})
      .Sample({{"X", Draw({3, 7})}, {"Target", Draw({3, 7})}}, {{"reduction", "none"}})
      .Sample({{"X", Draw({5})}, {"Target", Draw({5})}}, {{"reduction", "sum"}})
      .Invalid({{"X", Draw({3, 1})}, {"Target", Draw({3})}}, {}, "same shape");
}

Var Combine(const OpContext& op, const Var& losses) {
  if (op.String("reduction") == "none") return losses;
  return op.String("reduction") == "sum" ? Sum(losses) : Mean(losses);
}

template <typename T>
Call BindHuber(const KernelContext& k) {
  constexpr int64_t kTile = 2048;
  const int64_t count = k.shape("X").count();
  if (count == 0) return {};
  const int parts = PartCount(count, kCheapGrain);
  return
      [=, loop = vectorized::Huber(k.dtype()), sum = VectorFoldLoop(Fold::kSum, k.dtype()),
       delta = k.Float("delta"), reduces = k.String("reduction") != "none",
       divisor = k.String("reduction") == "mean" ? count : 1, x = k.Input<T>("X"),
       target = k.Input<T>("Target"), out = k.Output<T>("Out"), totals = k.Scratch<double>(parts)] {
        ParallelParts(parts, [&](int part) {
          const int64_t end = PartBegin(count, parts, part + 1);
          double total = 0;
          for (int64_t first = PartBegin(count, parts, part); first < end; first += kTile) {
            const int64_t length = std::min(kTile, end - first);
            const void* const inputs[] = {&x[first], &target[first]};
            alignas(kAlignment) T losses[kTile];
            loop(delta, inputs, reduces ? losses : &out[first], length);
            T of_tile = 0;
            if (reduces) sum({{.length = length}, 0, 1}, losses, &of_tile);
            total += of_tile;
          }
          totals[part] = total;
        });
        if (reduces) out[0] = std::accumulate(totals.begin(), totals.end(), 0.0) / divisor;
      };
}

Vars HuberGradient(const OpContext& op) {
  const Var x = op.Input("X"), error = x - op.Input("Target");
  Var dy = op.Input("Out@GRAD");
  if (op.String("reduction") == "mean") {
    dy = dy / Maximum(Operand(x.count()).In(op.program(), op.dtype()), 1);
  }
  const Var dx = dy * Clip(error, -op.Float("delta"), op.Float("delta"));
  return {dx, -dx};
}

}  // namespace

OPGRAD_REGISTER_OP(mse_loss)
    .Doc("(x - target)^2. The two must have the same shape, where PyTorch broadcasts and warns.")
    .With(ElementwiseLoss)
    .Shape(LossShape)
    .Body([](const OpContext& op, Var x, Var target) { return Combine(op, Square(x - target)); })
    .Example({{"X", {1.0, 5.0}}, {"Target", {2.0, 2.0}}}, {{"Out", 5.0}});

OPGRAD_REGISTER_OP(huber_loss)
    .Doc(
        "With d = |x - target|: d^2 / 2 up to delta, and delta * (d - delta / 2) beyond. The two "
        "must have the same shape, where PyTorch broadcasts and warns.")
    .With(ElementwiseLoss)
    .Attr("delta", 1.0, "Where the loss turns from quadratic to linear.")
    .Range(std::numeric_limits<double>::min())
    .Shape(LossShape)
    .Body([](const OpContext& op, Var x, Var target) {
      const Var error = x - target, slope = Clip(error, -op.Float("delta"), op.Float("delta"));
      return Combine(op, slope * (error - 0.5 * slope));
    })
    .FastKernel([]<typename T>(const KernelContext& k) { return BindHuber<T>(k); })
    .Example({{"X", {1.5, 5.0}}, {"Target", {2.0, 2.0}}}, {{"Out", 1.3125}})
    .Sample({{"X", Draw({20})}, {"Target", Draw({20})}}, {{"delta", 0.4}});

OPGRAD_REGISTER_OP(binary_cross_entropy_with_logits)
    .Doc(
        "-weight * (pos_weight * target * log(p) + (1 - target) * log(1 - p)) with p = sigmoid(x), "
        "without overflow. Target holds probabilities in X's shape, to which the optional weights "
        "broadcast.")
    .With(ElementwiseLoss)
    .Input("Weight", kOptional)
    .Input("PosWeight", kOptional)
    .Shape([](const OpInfo& op) {
      for (const char* slot : {"Weight", "PosWeight"}) {
        OPGRAD_REQUIRE(!op.Has(slot) || BroadcastsTo(op.shape(slot), op.shape("X")),
                       op.Describe("X"), " and ", op.Describe(slot), "; ", slot,
                       " must broadcast to X.");
      }
      return LossShape(op);
    })
    .Body([](const OpContext& op, Var x, Var target, Var weight, Var pos_weight) {
      // The usual max(x, 0) - x target + log1p(exp(-|x|)) has false derivatives at 0.
      const Var positive = pos_weight ? pos_weight * target : target;
      const Var losses = positive * Softplus(-x) + (1 - target) * Softplus(x);
      return Combine(op, weight ? weight * losses : losses);
    })
    .Domain("Target", 0, 1)
    .Example({{"X", {0.0, 2.0}}, {"Target", {0.0, 1.0}}}, {{"Out", 0.4100376}})
    .Sample({{"X", Draw({3, 4})},
             {"Target", Draw({3, 4})},
             {"Weight", Draw({3, 1})},
             {"PosWeight", Draw({4})}})
    .Invalid({{"X", Draw({3})}, {"Target", Draw({3})}, {"Weight", Draw({2, 3})}}, {},
             "must broadcast");

// A grad op checks its forward op's shapes, also in a run that never computes the loss itself.
OPGRAD_REGISTER_OP(mse_loss_grad).Body(GradientOfBody);
OPGRAD_REGISTER_OP(huber_loss_grad).Body(HuberGradient);
OPGRAD_REGISTER_OP(binary_cross_entropy_with_logits_grad).Body(GradientOfBody);

}  // namespace opgrad
