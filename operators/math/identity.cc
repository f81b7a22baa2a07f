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

OPGRAD_REGISTER_OP(shortcut)
    .Doc(
        "One value that the program computes in two ways. It is taken from Fast, unless one of the "
        "variables Between, which lead only to Slow, matters: because the run feeds it, or because "
        "a gradient ends or is stopped there.")
    .Input("Fast")
    .Input("Slow", kNoGradient)
    .Input("Between", kAnyDType, kDuplicable | kOptional | kNoGradient)
    .Output("Out")
    .Shape([](const OpInfo& op) {
      OPGRAD_REQUIRE(Compatible(op.shape("Fast"), op.shape("Slow")), op.Describe("Fast"), " and ",
                     op.Describe("Slow"), "; they must have one shape.");
      return op.shape("Fast");
    })
    .Body([](Var fast) { return fast; })
    .Example({{"Fast", {1.0, 2.0}}, {"Slow", {1.0, 2.0}}}, {{"Out", {1.0, 2.0}}});

}  // namespace opgrad
