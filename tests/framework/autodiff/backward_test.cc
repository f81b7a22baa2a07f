#include "opgrad/framework/graph/op.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {

OPGRAD_REGISTER_OP(lerp).Input("A").Input("B").Input("W").Output("Out").Body([](Var a, Var b,
                                                                                Var w) {
  return (a - b) * w + b;
});

OPGRAD_REGISTER_OP(no_rule).Input("X").Output("Out").Elementwise([](auto x) { return x + 1; });

OPGRAD_REGISTER_OP(wraps_no_rule).Input("X").Output("Out").Body([](Var x) {
  return Apply("no_rule", {x});
});

// Its gradient has only a kernel, and does not see X.
OPGRAD_REGISTER_OP(doubled).Input("X", kNotInGradient).Output("Out").Elementwise([](auto x) {
  return 2 * x;
});
OPGRAD_REGISTER_OP(doubled_grad).Kernel([]<typename T>(const KernelContext& k) {
  const auto dy = k.Input<T>("Out@GRAD");
  for (int64_t i = 0; i < dy.size(); ++i) k.Output<T>("X@GRAD")[i] = 2 * dy[i];
});

// A fused backward op: a kernel for first order, and the forward body for the rest.
OPGRAD_REGISTER_OP(cube).Input("X").Output("Out").Body([](Var x) { return x * x * x; });
OPGRAD_REGISTER_OP(cube_grad)
    .Body(GradientOfBody)
    .FastKernel([]<typename T>(const KernelContext& k) {
      const auto x = k.Input<T>("X"), dy = k.Input<T>("Out@GRAD");
      for (int64_t i = 0; i < x.size(); ++i) k.Output<T>("X@GRAD")[i] = 3 * x[i] * x[i] * dy[i];
    });

// 2 a b, as the derivative of a^2 b along a alone.
OPGRAD_REGISTER_OP(partial).Input("A").Input("B").Output("Out").Body([](Var a, Var b) {
  return Grad(a * a * b, {a})[0];
});

OPGRAD_REGISTER_OP(marks_its_vars).Input("A").Input("B").Output("Out").Body([](Var a, Var b) {
  b.set_stop_gradient(true);
  return Exp(a.Named("renamed")).Named("hidden") * b;
});

OPGRAD_REGISTER_OP(product).Input("A").Input("B").Output("Out").Body([](Var a, Var b) {
  return a * b;
});
OPGRAD_REGISTER_OP(product_grad).Body(GradientOfBody);

namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Backward : public BackendTest {};
ON_BOTH_BACKENDS(Backward);

TEST_P(Backward, MatchesClosedFormsToThirdOrder) {
  const double at = 0.7, e = std::exp(2 * at), s = std::sin(at), c = std::cos(at);
  const Var x = Input("x", at, DType::kFloat64);
  const Var first = Grad(Exp(2 * x) * Sin(x), {x})[0];
  const Var second = Grad(first, {x})[0];
  EXPECT_THAT(Eval(first), Holds(e * (2 * s + c), 1e-13));
  EXPECT_THAT(Eval(second), Holds(e * (3 * s + 4 * c), 1e-13));
  EXPECT_THAT(Eval(Grad(second, {x})[0]), Holds(e * (2 * s + 11 * c), 1e-13));
}

TEST_P(Backward, GivesThirdDerivativesOfABatchOfUnknownSize) {
  const Var x = Input("x", {0.3, -1.2}, DType::kFloat64, Shape{-1});
  Var y = Tanh(x);
  for (int order = 0; order < 3; ++order) y = Grad(Sum(y), {x})[0];
  const auto third = [](double t) { return (1 - t * t) * (6 * t * t - 2); };
  EXPECT_THAT(Eval(y), Holds({third(std::tanh(0.3)), third(std::tanh(-1.2))}, 1e-13));
}

TEST_P(Backward, ForwardModeMatchesClosedForms) {
  const Var x = Input("x", {1, 2}, DType::kFloat64, Shape{-1});
  const Var w = Input("w", {{1, 2, 3}, {4, 5, 6}}, DType::kFloat64);
  const Var t = Input("t", {0.5, -1}, DType::kFloat64, Shape{-1});
  const Var y = Square(MatMul(x, w));  // x w = [9, 12, 15], and t w = [-3.5, -4, -4.5].
  const Vars changes = Jvp({y, Sum(w)}, {x}, {t});
  EXPECT_THAT(Eval(changes[0]), Holds({-63, -96, -135}));
  EXPECT_THAT(Eval(changes[1]), Holds(0));
  EXPECT_THAT(Eval(Jvp(changes[0], {x}, {t})[0]), Holds({24.5, 32, 40.5}));
}

TEST_P(Backward, ForwardOverReverseGivesAHessianVectorProduct) {
  const Var x = Input("x", {1, 2}), v = Input("v", {3, -1});
  EXPECT_THAT(Eval(Jvp(Grad(Sum(Pow(x, 4)), {x}), {x}, {v})[0]), Holds({36, -48}));
}

TEST_P(Backward, SumsOneVariableInTwoSlots) {
  const Var x = Input("x", {{3}, {5}});
  const Var y = Sum(Gemm(x, x, false, true));
  EXPECT_THAT(Eval(y), Holds(64));
  EXPECT_THAT(Eval(Grad(y, {x})[0]), Holds({{16}, {16}}));
}

TEST_P(Backward, SumsFanOutInsideABody) {
  const Var a = Input("a", 7), b = Input("b", 3), w = Input("w", 0.25);
  const Vars g = Grad(Apply("lerp", {a, b, w}), {a, b, w});
  EXPECT_THAT(Eval(g[0]), Holds(0.25));
  EXPECT_THAT(Eval(g[1]), Holds(0.75));
  EXPECT_THAT(Eval(g[2]), Holds(4));
  EXPECT_THAT(Eval(Grad(Apply("lerp", {a, a, a}), {a})[0]), Holds(1));
}

TEST_P(Backward, ASecondPassLeavesTheFirstAlone) {
  const Var x = Input("x", 2);
  const Var y = Pow(x, 3), g = Grad(y, {x})[0], dz = Grad(g * y, {x})[0];
  EXPECT_THAT(Eval(dz), Holds(240));
  EXPECT_THAT(Eval(g), Holds(12));
  EXPECT_EQ(g.name(), "x@GRAD");
  EXPECT_EQ(dz.name(), "x@GRAD@2");
}

TEST_P(Backward, UndoesABroadcastThatKeepsTheElementCount) {
  const Var a = Input("a", {{1}, {2}, {3}}, DType::kFloat32, Shape{-1, -1});
  const Var b = Input("b", {{10, 20, 40}}, DType::kFloat32, Shape{-1, -1});
  const Vars g = Grad(Sum(a * b), {a, b});
  EXPECT_THAT(Eval(g[0]), Holds({{70}, {70}, {70}}));
  EXPECT_THAT(Eval(g[1]), Holds({{6, 6, 6}}));
}

TEST_P(Backward, UndoesTheBroadcastOfAnUnknownSizeToAGivenShape) {
  const Var x = Input("x", {{1}, {2}}, DType::kFloat32, Shape{2, -1});
  EXPECT_THAT(Eval(Grad(Sum(BroadcastTo(x, {2, 3})), {x})[0]), Holds({{3}, {3}}));
  EXPECT_THAT(Eval(Grad(Sum(BroadcastTo(x, {2, 0})), {x})[0]), Holds({{0}, {0}}));
}

TEST_P(Backward, StartsFromSeedsAndEndsAtAnyVariable) {
  const Var x = Input("x", {1, 2}), seed = Input("seed", {10, 100});
  const Var h = 3 * x;
  const Vars g = Grad({h * h, Sum(h)}, {h, x}, {.grad_outputs = {seed, {}}});
  EXPECT_THAT(Eval(g[0]), Holds({61, 1201}));
  EXPECT_THAT(Eval(g[1]), Holds({183, 3603}));
}

TEST_P(Backward, GivesZerosWhereNothingFlows) {
  const Var x = Input("x", {1.5, 2.5}),
            unused = Input("unused", {1, 2, 3}, DType::kFloat32, Shape{-1});
  const Var blocked = x * x, stopped = x * x;
  stopped.set_stop_gradient(true);
  const Var loss = Sum(x + blocked + stopped + StopGradient(x) + Floor(x));
  const Vars g = Grad(loss, {x, unused}, {.no_grad_set = {blocked}});
  EXPECT_THAT(Eval(g[0]), Holds({1, 1}));
  EXPECT_THAT(Eval(g[1]), Holds({0, 0, 0}));
  EXPECT_FALSE(Grad(loss, {unused}, {.zeros_if_unused = false})[0]);
}

TEST_P(Backward, NamesEachGradientThatPassesThroughUnchanged) {
  const Var a = Input("a", 1), b = Input("b", 2);
  const Vars g = Grad(a + b, {a, b});
  EXPECT_EQ(g[0].name(), "a@GRAD");
  EXPECT_EQ(g[1].name(), "b@GRAD");
  EXPECT_THAT(Eval(g[1]), Holds(1));
}

TEST_P(Backward, ListsEveryOpWithoutAGradientAndChangesNothing) {
  const Var x = Input("x", 1);
  const Var y = Apply("wraps_no_rule", {Apply("no_rule", {x})}) * x;
  const std::string before = ToString(program_);
  EXPECT_THAT([&] { Grad(y, {x}); },
              ThrowsMessage<Error>(AllOf(HasSubstr("op 0 (no_rule, made at backward_test.cc"),
                                         HasSubstr("op 1 (wraps_no_rule"))));
  EXPECT_EQ(ToString(program_), before);
}

TEST_P(Backward, AKernelOnlyGradOpIsFirstOrderOnly) {
  const Var x = Input("x", {1, 2}, DType::kFloat32, Shape{-1});
  const Var y = Square(Apply("doubled", {x})), g = Grad(Sum(y), {x})[0];
  EXPECT_THAT(Eval(g), Holds({8, 16}));
  EXPECT_ERROR(Grad(Sum(g), {x}), "doubled is first order only");
  EXPECT_ERROR(Jvp(y, {x}, {x}), "doubled is first order only");
}

TEST_P(Backward, AFusedGradOpDifferentiatesAgainThroughTheForwardBody) {
  const Var x = Input("x", {1, 2});
  const Var g = Grad(Sum(Apply("cube", {x})), {x})[0];
  EXPECT_THAT(Eval(g), Holds({3, 12}));
  EXPECT_THAT(Eval(Grad(Sum(g), {x})[0]), Holds({6, 12}));
}

TEST_P(Backward, AGradientInsideABodyIgnoresHowItsInputsAreRelated) {
  const Var x = Input("x", 3);
  const Var dependent = Apply("partial", {x, x * x}), same = Apply("partial", {x, x});
  EXPECT_THAT(Eval(dependent), Holds(54));
  EXPECT_THAT(Eval(Grad(dependent, {x})[0]), Holds(54));
  EXPECT_THAT(Eval(Grad(same, {x})[0]), Holds(12));
  EXPECT_THAT(ToString(program_), ::testing::Not(HasSubstr("type: \"identity\"")));
}

TEST_P(Backward, NamesAndMarksInABodyStayInIt) {
  const Var a = Input("a", 0), b = Input("b", 3);
  const Var y = Apply("marks_its_vars", {a, b}) + Apply("marks_its_vars", {a, b});
  const Var da = Grad(y, {a})[0];
  EXPECT_EQ(a.name(), "a");
  EXPECT_THAT(Eval(da), Holds(6));
  EXPECT_THAT(Eval(Grad(y + da + 5 * b, {b})[0]), Holds(5));
}

TEST_P(Backward, FreezingAVariableLeavesItsExistingGradientDifferentiable) {
  const Var a = Input("a", 2), b = Input("b", 3);
  const Var da = Grad(Apply("product", {a, b}), {a})[0];
  a.set_stop_gradient(true);
  EXPECT_THAT(Eval(Grad(da, {b})[0]), Holds(1));
}

TEST_P(Backward, RefusesWhatHasNoGradient) {
  const Var x = Input("x", {1, 2}), n = Input("n", 1, DType::kInt64);
  EXPECT_ERROR(Grad(x, {x}), "not a scalar");
  EXPECT_ERROR(Grad(Sum(x), {n}), "only floats have derivatives");
  EXPECT_ERROR(Grad(x, {x}, {.grad_outputs = {Sum(x)}}), "but its gradient");
  EXPECT_ERROR(Grad(Sum(x), {Program().Input("x", {})}), "another program");
}

}  // namespace
}  // namespace opgrad
