#include "opgrad/operators/optimizer/update.h"

namespace opgrad {

OPGRAD_REGISTER_OP(sgd)
    .Doc("A step of gradient descent: Param - LearningRate * g. LearningRate is a scalar.")
    .With([](OpBuilder& record) { DeclareUpdate(record, {}); })
    .With(WeightDecay)
    .Body([](const OpContext& op) {
      return op.Input("Param") - op.Input("LearningRate") * DecayedGradient(op);
    })
    .FastKernel([](const KernelContext& k) {
      return BindUpdate(k, UpdateRule::kPlain, {.weight_decay = k.Float("weight_decay")});
    })
    .Example({{"Param", {1.0, 2.0}}, {"Grad", {10.0, -10.0}}, {"LearningRate", 0.1}},
             {{"ParamOut", {0.0, 3.0}}})
    .Sample({{"Param", Draw({5, 7})}, {"Grad", Draw({5, 7})}, {"LearningRate", Draw({})}},
            {{"weight_decay", 0.1}})
    .Invalid({{"Param", Draw({2})}, {"Grad", Draw({3})}, {"LearningRate", 0.1}}, {}, "one shape")
    .Invalid({{"Param", Draw({2})}, {"Grad", Draw({2})}, {"LearningRate", Draw({2})}}, {},
             "scalar");

OPGRAD_REGISTER_OP(momentum)
    .Doc(
        "A step of gradient descent with momentum, as PyTorch's SGD without dampening: "
        "v = momentum * Velocity + g, and Param - LearningRate * v.")
    .With([](OpBuilder& record) { DeclareUpdate(record, {"Velocity"}); })
    .Attr("momentum", 0.9, "How much of the velocity is kept.")
    .Range(0, 1)
    .Attr("nesterov", false, "Steps along g + momentum * v in place of v.")
    .With(WeightDecay)
    .Body([](const OpContext& op) {
      const double momentum = op.Float("momentum");
      const Var g = DecayedGradient(op), v = momentum * op.Input("Velocity") + g;
      const Var direction = op.Bool("nesterov") ? g + momentum * v : v;
      return Vars{op.Input("Param") - op.Input("LearningRate") * direction, v};
    })
    .FastKernel([](const KernelContext& k) {
      return BindUpdate(k, k.Bool("nesterov") ? UpdateRule::kNesterov : UpdateRule::kMomentum,
                        {.weight_decay = k.Float("weight_decay"), .mean = {k.Float("momentum")}});
    })
    .Example({{"Param", 1.0}, {"Grad", 1.0}, {"LearningRate", 0.1}, {"Velocity", 10.0}},
             {{"ParamOut", 0.0}, {"VelocityOut", 10.0}})
    .Sample({{"Param", Draw({35})},
             {"Grad", Draw({35})},
             {"LearningRate", Draw({})},
             {"Velocity", Draw({35})}})
    .Sample({{"Param", Draw({35})},
             {"Grad", Draw({35})},
             {"LearningRate", Draw({})},
             {"Velocity", Draw({35})}},
            {{"nesterov", true}, {"weight_decay", 0.1}});

}  // namespace opgrad
