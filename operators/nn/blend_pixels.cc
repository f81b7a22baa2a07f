#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/kernel/blend.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Shape BlendedShape(const OpInfo& op) {
  const Shape &x = op.shape("X"), &places = op.shape("Places");
  OPGRAD_REQUIRE(x.rank() >= 3 && places.rank() == 4 && Compatible(places[0], x[0]) &&
                     Compatible(places[1], x.rank() - 2) &&
                     (!op.Has("Weights") || Compatible(places, op.shape("Weights"))),
                 op.Describe("X"), " and ", op.Describe("Places"),
                 "; with k spatial axes, they must be [N, C, ...] and [N, k, taps, points], and "
                 "Weights like Places.");
  return {x[0], x[1], places[3]};
}

// Places, weights and masks are [N, taps, points], with a tap for each combination of the axes'.
Var Blend(const OpContext& op, const Var& x, const Var& places, const Var& weights) {
  Var place, weight, inside;
  const auto combine = [](const Var& all, const Var& next, const auto& function) {
    return all ? Flatten(function(Unsqueeze(all, 2), Unsqueeze(next, 1)), 1, 2) : next;
  };
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    const Size size = x.size(2 + axis);
    const Var own = Gather(places, axis, 1);
    place = combine(place, Clip(Cast(own, DType::kInt64), 0, size - 1),
                    [&](const Var& a, const Var& b) { return a * size + b; });
    weight = combine(weight, weights ? Gather(weights, axis, 1) : OnesLike(own), std::multiplies());
    inside = combine(inside, LogicalAnd(own >= 0, own < Operand(size).In(op.program(), op.dtype())),
                     [](const Var& a, const Var& b) { return LogicalAnd(a, b); });
  }
  const Var values = TakeAlongAxis(Unsqueeze(Flatten(x, 2), 2), Unsqueeze(place, 1), 3);
  return Sum(Where(Unsqueeze(inside, 1), values, 0) * Unsqueeze(Where(inside, weight, 0), 1), 2);
}

}  // namespace

OPGRAD_REGISTER_OP(blend_pixels)
    .Doc(
        "Weighted sums of the pixels of X, which is [N, C, ...] with k spatial axes. Places and "
        "Weights are [N, k, taps, points], and the result is [N, C, points]. A point adds up each "
        "combination of one tap on every axis, with the product of their weights, or 1. A place "
        "loses its fraction, and pixels outside X are 0.")
    .Input("X")
    .Input("Places", kNoGradient)
    .Input("Weights", kOptional)
    .Output("Out", kNotInGradient)
    .Shape(BlendedShape)
    .Body(&Blend)
    .FastKernel(BindBlend)
    .Domain("Places", -1, 4)
    .Example({{"X", {{{1.0, 5.0}}}},
              {"Places", {{{{0.0, 1.0}, {1.0, 2.0}}}}},
              {"Weights", {{{{0.25, 0.5}, {0.75, 0.5}}}}}},
             {{"Out", {{{4.0, 2.5}}}}})
    .Sample({{"X", Draw({2, 7, 3, 4})},
             {"Places", Draw({2, 2, 2, 135})},
             {"Weights", Draw({2, 2, 2, 135})}})
    .Sample({{"X", Draw({1, 2, 3, 2, 4})},
             {"Places", Draw({1, 3, 3, 5})},
             {"Weights", Draw({1, 3, 3, 5})}})
    .Sample({{"X", Draw({2, 5, 4})}, {"Places", Draw({2, 1, 1, 9})}})
    .Invalid({{"X", Draw({1, 1, 2})},
              {"Places", Draw({1, 2, 1, 1})},
              {"Weights", Draw({1, 2, 1, 1})}},
             {}, "[N, k, taps, points]");

OPGRAD_REGISTER_OP(blend_pixels_grad).Body(GradientOfBody).FastKernel(BindBlend);

}  // namespace opgrad
