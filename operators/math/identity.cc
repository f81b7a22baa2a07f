#include "opgrad/framework/graph/op.h"

namespace opgrad {

OPGRAD_REGISTER_OP(identity)
    .Doc("x under another name.")
    .Input("X")
    .Output("Out")
    .View()
    .Gradient([](Var dy) { return dy; })
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {1.0, 2.0}}});

OPGRAD_REGISTER_OP(stop_gradient)
    .Doc("x, treated as a constant: no gradient flows through it.")
    .Input("X", kNoGradient)
    .Output("Out")
    .View()
    .NotDifferentiable()
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {1.0, 2.0}}});

}  // namespace opgrad
