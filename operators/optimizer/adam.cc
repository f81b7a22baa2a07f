#include "opgrad/operators/math/math.h"
#include "opgrad/operators/optimizer/update.h"

namespace opgrad {
namespace {

// 1 - beta^t, without the cancellation that costs float32 half its digits at beta = 0.999.
Var BiasCorrection(double beta, const Var& t) { return -Expm1(t * std::log(beta)); }

template <bool kDecoupled>
Vars AdamBody(const OpContext& op) {
  const double beta1 = op.Float("beta1"), beta2 = op.Float("beta2");
  const Var rate = op.Input("LearningRate"), t = Cast(op.Input("Step"), op.dtype()) + 1;
  const Var g = kDecoupled ? op.Input("Grad") : DecayedGradient(op);
  const Var m = beta1 * op.Input("Mean") + (1 - beta1) * g;
  const Var v = beta2 * op.Input("Squares") + (1 - beta2) * Square(g);
  const Var divisor = Sqrt(v) / Sqrt(BiasCorrection(beta2, t)) + op.Float("epsilon");
  Var p = op.Input("Param");
  if (kDecoupled) p = p * (1 - rate * op.Float("weight_decay"));
  return {p - rate / BiasCorrection(beta1, t) * (m / divisor), m, v};
}

template <bool kDecoupled>
Call BindAdam(const KernelContext& k) {
  const double beta1 = k.Float("beta1"), beta2 = k.Float("beta2"), decay = k.Float("weight_decay");
  const UpdateCoefficients fixed = {.weight_decay = kDecoupled ? 0 : decay,
                                    .mean = {beta1, 1 - beta1},
                                    .square = {beta2, 1 - beta2},
                                    .epsilon = k.Float("epsilon")};
  // Both corrections move into the scalars, which leaves one division an element.
  return BindUpdate(
      k, UpdateRule::kAdam, fixed, [=, step = k.Input<int64_t>("Step")](UpdateCoefficients& c) {
        const double t = static_cast<double>(step[0]) + 1, root = std::sqrt(1 - std::pow(beta2, t));
        if (kDecoupled) c.shrink = 1 - c.rate * decay;
        c.rate *= root / (1 - std::pow(beta1, t));
        c.epsilon *= root;
      });
}

template <bool kDecoupled>
void DeclareAdam(OpBuilder& record) {
  DeclareUpdate(record, {"Mean", "Squares"});
  record.Input("Step", DType::kInt64)
      .Attr("beta1", 0.9, "How much of the mean is kept.")
      .Range(0, std::nextafter(1.0, 0.0))
      .Attr("beta2", 0.999, "How much of the mean square is kept.")
      .Range(0, std::nextafter(1.0, 0.0))
      .Attr("epsilon", 1e-8, "Keeps the divisor from zero.")
      .Range(0)
      .Body(AdamBody<kDecoupled>)
      .FastKernel(BindAdam<kDecoupled>)
      .Domain("Squares", 0.5, 2)
      .Domain("Step", 0, 100)
      .Sample({{"Param", Draw({35})},
               {"Grad", Draw({35})},
               {"LearningRate", Draw({})},
               {"Mean", Draw({35})},
               {"Squares", Draw({35})},
               {"Step", 7}},
              {{"beta2", 0.8}, {"epsilon", 0.1}, {"weight_decay", 0.1}});
}

}  // namespace

OPGRAD_REGISTER_OP(adam)
    .Doc(
        "A step of Adam. With t = Step + 1, m = beta1 * Mean + (1 - beta1) * g and "
        "v = beta2 * Squares + (1 - beta2) * g^2, it gives "
        "Param - LearningRate * m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + epsilon), m and v. "
        "Like every optimizer's, its fast kernel may take subnormal numbers for zero.")
    .With(DeclareAdam<false>)
    .With(WeightDecay)
    .Example({{"Param", 1.0},
              {"Grad", 5.0},
              {"LearningRate", 0.1},
              {"Mean", 0.0},
              {"Squares", 0.0},
              {"Step", 0}},
             {{"ParamOut", 0.9}, {"MeanOut", 0.5}, {"SquaresOut", 0.025}});

OPGRAD_REGISTER_OP(adamw)
    .Doc("A step of adam whose weight decay shrinks Param directly, and stays out of the moments.")
    .With(DeclareAdam<true>)
    .Attr("weight_decay", 0.01, "Param is first multiplied by 1 - LearningRate * weight_decay.")
    .Range(0)
    .Example({{"Param", 1.0},
              {"Grad", 5.0},
              {"LearningRate", 0.1},
              {"Mean", 0.0},
              {"Squares", 0.0},
              {"Step", 0}},
             {{"ParamOut", 0.899}, {"MeanOut", 0.5}, {"SquaresOut", 0.025}});

}  // namespace opgrad
