#include "opgrad/operators/nn/activation.h"

#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/train/activation_layers.h"
#include "opgrad/tests/backends.h"

namespace opgrad {
namespace {

using ActivationTest = BackendTest;
ON_BOTH_BACKENDS(ActivationTest);

Var Slope(const Var& y, const Var& x) { return Grad(Sum(y), {x})[0]; }

Vars EveryActivation(const Var& x) {
  return {Relu(x), LeakyRelu(x), PRelu(x),     Elu(x),     Gelu(x),       Gelu(x, "tanh"),
          Silu(x), Softplus(x),  HardSwish(x), Sigmoid(x), HardSigmoid(x)};
}

TEST_P(ActivationTest, NanStaysNan) {
  for (const Var& y : EveryActivation(Input("x", NAN))) EXPECT_THAT(Eval(y), Holds(NAN));
}

TEST_P(ActivationTest, DerivativesSettleAtLargeMagnitudes) {
  const Var x = Input("x", {-3e38, -1e20, -200, 200, 1e20, 3e38});
  const Vars ys = EveryActivation(x);
  const double below[] = {0, 0.01, 0.25, 0, 0, 0, 0, 0, 0, 0, 0};
  const double above[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0};
  for (size_t i = 0; i < ys.size(); ++i) {
    const Var first = Slope(ys[i], x);
    EXPECT_THAT(Eval(first), Holds({below[i], below[i], below[i], above[i], above[i], above[i]}))
        << i;
    EXPECT_THAT(Eval(Slope(first, x)), Holds({0, 0, 0, 0, 0, 0})) << i;
  }
}

TEST_P(ActivationTest, KinksTakePyTorchsSide) {
  const Var x = Input("x", {-3, 0, 3});
  EXPECT_THAT(Eval(Slope(Relu(x), x)), Holds({0, 0, 1}));
  EXPECT_THAT(Eval(Slope(LeakyRelu(x, 0.2), x)), Holds({0.2, 0.2, 1}));
  EXPECT_THAT(Eval(Slope(Elu(x, 2), x)), Holds({0.0995741, 2, 1}));
  EXPECT_THAT(Eval(Slope(HardSigmoid(x), x)), Holds({0, 1.0 / 6, 0}));
  EXPECT_THAT(Eval(Slope(HardSwish(x), x)), Holds({0, 0.5, 1}));
}

TEST_P(ActivationTest, ReluGradientSelectsOnTheOutputAlone) {
  const Var x = program_.Input("x", {2}), y = Relu(x);
  const Var dx = Grad(y, {x}, {.grad_outputs = {Input("dy", {NAN, 5})}})[0];
  feeds_.push_back({y, Tensor::Of({0, 2})});
  EXPECT_THAT(Eval(dx), Holds({0, 5}));
}

TEST_P(ActivationTest, GeluHasATanhForm) {
  const Var x = Input("x", {-1, 2}), y = Gelu(x, "tanh");
  EXPECT_THAT(Eval(y), Holds({-0.158808, 1.954598}));
  EXPECT_THAT(Eval(Slope(y, x)), Holds({-0.0829641, 1.086099}));
}

TEST_P(ActivationTest, PReluLayerLearnsASlopeForEachChannel) {
  const Var x = Input("x", {{-1, -2}, {-3, INFINITY}}, DType::kFloat64, Shape{-1, 2});
  const Var y = PRelu(x, "act", {.per_channel = true, .init = 0.5});
  EXPECT_THAT(Eval(y), Holds({{-0.5, -1}, {-1.5, INFINITY}}));
  EXPECT_THAT(Eval(Slope(y, program_.var("act.w"))), Holds({-4, -2}));
  EXPECT_ERROR(PRelu(Sum(x, 1), "", {.per_channel = true}), "along axis 1");
}

TEST_P(ActivationTest, AFullyMaskedRowIsNanByItself) {
  const Var x = Input("x", {{-INFINITY, -INFINITY}, {-INFINITY, 5}, {NAN, 1}, {1000, 1000}});
  EXPECT_THAT(Eval(Softmax(x)), Holds({{NAN, NAN}, {0, 1}, {NAN, NAN}, {0.5, 0.5}}));
  EXPECT_THAT(Eval(LogSoftmax(x)),
              Holds({{NAN, NAN}, {-INFINITY, 0}, {NAN, NAN}, {-0.693147, -0.693147}}));
  EXPECT_THAT(Eval(Softmax(x, 0)), Holds({{NAN, 0}, {NAN, 0}, {NAN, 0}, {NAN, 1}}));
}

TEST_P(ActivationTest, MaskedEntriesGetNoGradientOfAnyOrder) {
  const Var x = Input("x", {0, -INFINITY, std::log(3)}), dy = Input("dy", {1, 7, 0});
  const Var first = Slope(dy * Softmax(x), x);
  EXPECT_THAT(Eval(first), Holds({0.1875, 0, -0.1875}));
  EXPECT_THAT(Eval(Slope(dy * first, x)), Holds({0.09375, 0, -0.09375}));
}

TEST_P(ActivationTest, LogSoftmaxIgnoresAHugeOffset) {
  EXPECT_THAT(Eval(LogSoftmax(Input("x", {-1e30, -1e30}))), Holds({-0.693147, -0.693147}));
}

TEST(FastSoftmaxTest, MatchesTheReferenceAlongAnyAxis) {
  for (const Shape& shape :
       {Shape{700, 10}, Shape{3, 9001}, Shape{5, 16}, Shape{4, 1}, Shape{5, 37, 150}}) {
    const Program program;
    std::vector<Feed> feeds;
    Vars fetches;
    for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
      const Var x = RandomInput(program, feeds, {dtype, shape});
      const Var dy = RandomInput(program, feeds, {dtype, shape});
      for (int axis = 0; axis < shape.rank(); ++axis) {
        for (const Var& y : {Softmax(x, axis), LogSoftmax(x, axis)}) {
          fetches.insert(fetches.end(), {y, Grad(y, {x}, {.grad_outputs = {dy}})[0]});
        }
      }
    }
    SCOPED_TRACE(ToString(shape));
    ExpectCpuMatchesReference(feeds, fetches);
  }
}

}  // namespace
}  // namespace opgrad
