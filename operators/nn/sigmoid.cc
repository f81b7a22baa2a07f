// The logistic function, its integral, and the activations that gate x with it.

#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/piecewise_loops.h"

namespace opgrad {
namespace {

template <ElementLoop (*kFind)(DType)>
void OneLoop(OpBuilder& record) {
  record.Input("X")
      .Output("Out")
      .ElementwiseLoop(
          kFloats, [](const OpInfo& op) -> Loop { return kFind(op.dtype()); }, Backend::kCpu)
      .Domain("X", -5, 5);
}

Var BetweenKinks(const Var& x, const Var& value) { return Where(Abs(x) >= 3, 0, value); }

}  // namespace

OPGRAD_REGISTER_OP(sigmoid)
    .Doc("1 / (1 + exp(-x)).")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return (x < 0 ? std::exp(x) : 1) / (1 + std::exp(-std::abs(x))); })
    .Vectorized(vectorized::Sigmoid)
    .Gradient([](Var dy, Var y) { return dy * (y * (1 - y)); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {0.2689414, 0.5, 0.8807971}}});

OPGRAD_REGISTER_OP(softplus)
    .Doc("log(1 + exp(x)), without overflow. It needs no threshold, and has no beta.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))); })
    .Vectorized(vectorized::Softplus)
    .Gradient([](Var dy, Var, Var x) { return dy * Sigmoid(x); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {0.3132617, 0.6931472, 2.126928}}});

OPGRAD_REGISTER_OP(silu)
    .Doc("x * sigmoid(x), also called swish.")
    .Input("X")
    .Output("Out")
    .Body([](Var x) { return x * Sigmoid(x); })
    .Gradient([](Var dy, Var y, Var x) {
      const Var gate = Sigmoid(x);
      return dy * (gate + y * (1 - gate));
    })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.2689414, 0.0, 1.761594}}});

OPGRAD_REGISTER_OP(hardsigmoid)
    .Doc("x / 6 + 1 / 2, held within [0, 1]. The gradient at -3 and at 3 is 0.")
    .With(OneLoop<vectorized::HardSigmoid>)
    .Body([](Var x) { return Where(x <= -3, 0, Where(x >= 3, 1, (x + 3) / 6)); })
    .Gradient([](Var dy, Var, Var x) { return BetweenKinks(x, dy * (1.0 / 6)); })
    .Example({{"X", {-4.0, 1.5, 4.0}}}, {{"Out", {0.0, 0.75, 1.0}}});

OPGRAD_REGISTER_OP(hardswish)
    .Doc("x * hardsigmoid(x).")
    .With(OneLoop<vectorized::HardSwish>)
    .Body([](Var x) { return x * HardSigmoid(x); })
    .Gradient([](Var dy, Var, Var x) { return dy * Apply("hardswish_slope", {x}); })
    .Example({{"X", {-4.0, 1.5, 4.0}}}, {{"Out", {0.0, 1.125, 4.0}}});

OPGRAD_REGISTER_OP(hardswish_slope)
    .Doc("The derivative of hardswish at x: 0 up to -3, 1 from 3 on, and x / 3 + 1 / 2 between.")
    .With(OneLoop<vectorized::HardSwishSlope>)
    .Body([](Var x) { return Where(x <= -3, 0, Where(x >= 3, 1, x / 3 + 0.5)); })
    .Gradient([](Var dy, Var, Var x) { return BetweenKinks(x, dy / 3); })
    .Example({{"X", {-4.0, 0.75, 4.0}}}, {{"Out", {0.0, 0.75, 1.0}}});

}  // namespace opgrad
