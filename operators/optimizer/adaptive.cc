// Optimizers that divide the gradient by the root of its accumulated squares.

#include "opgrad/operators/math/math.h"
#include "opgrad/operators/optimizer/update.h"

namespace opgrad {
namespace {

using Blend = UpdateCoefficients::Blend;

template <Blend (*kBlend)(const OpInfo&)>
void Adaptive(OpBuilder& record) {
  DeclareUpdate(record, {"Squares"});
  record.With(WeightDecay)
      .Body([](const OpContext& op) {
        const auto [keep, gain] = kBlend(op);
        const Var g = DecayedGradient(op), s = keep * op.Input("Squares") + gain * Square(g);
        const Var direction = g / (Sqrt(s) + op.Float("epsilon"));
        return Vars{op.Input("Param") - op.Input("LearningRate") * direction, s};
      })
      .FastKernel([](const KernelContext& k) {
        return BindUpdate(k, UpdateRule::kAdaptive,
                          {.weight_decay = k.Float("weight_decay"),
                           .square = kBlend(k),
                           .epsilon = k.Float("epsilon")});
      })
      .Domain("Squares", 0.5, 2)
      .Sample({{"Param", Draw({35})},
               {"Grad", Draw({35})},
               {"LearningRate", Draw({})},
               {"Squares", Draw({35})}},
              {{"epsilon", 0.1}, {"weight_decay", 0.1}});
}

Blend Total(const OpInfo&) { return {1, 1}; }
Blend MovingAverage(const OpInfo& op) { return {op.Float("alpha"), 1 - op.Float("alpha")}; }

}  // namespace

OPGRAD_REGISTER_OP(adagrad)
    .Doc(
        "A step of Adagrad: s = Squares + g^2, and Param - LearningRate * g / (sqrt(s) + epsilon).")
    .Attr("epsilon", 1e-10, "Keeps the divisor from zero.")
    .Range(0)
    .With(Adaptive<Total>)
    .Example({{"Param", 1.0}, {"Grad", 3.0}, {"LearningRate", 0.5}, {"Squares", 16.0}},
             {{"ParamOut", 0.7}, {"SquaresOut", 25.0}});

OPGRAD_REGISTER_OP(rmsprop)
    .Doc(
        "A step of RMSProp, without momentum or centring: s = alpha * Squares + (1 - alpha) * g^2, "
        "and Param - LearningRate * g / (sqrt(s) + epsilon).")
    .Attr("alpha", 0.99, "How much of the mean square is kept.")
    .Range(0, 1)
    .Attr("epsilon", 1e-8, "Keeps the divisor from zero.")
    .Range(0)
    .With(Adaptive<MovingAverage>)
    .Example({{"Param", 1.0}, {"Grad", 2.0}, {"LearningRate", 0.1}, {"Squares", 4.0}},
             {{"ParamOut", 0.9}, {"SquaresOut", 4.0}});

}  // namespace opgrad
