#include "opgrad/framework/testing/gradient_check.h"

#include <numeric>

#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/testing/difference.h"
#include "opgrad/operators/operators.h"
#include "opgrad/tests/values.h"

namespace opgrad::testing {
namespace {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr DType kDouble = DType::kFloat64;
constexpr DType kSingle = DType::kFloat32;

// X, with a gradient that is `Factor` times the right one.
OPGRAD_REGISTER_OP(skew)
    .Input("X")
    .Input("Factor", kNoGradient)
    .Output("Out")
    .Body([](Var x, Var) { return x; })
    .Gradient([](Var dy, Var, Var, Var factor) { return dy * factor; });

int kernel_calls = 0;

OPGRAD_REGISTER_OP(counted)
    .Input("X")
    .Output("Out")
    .Shape([](const OpInfo& op) { return op.shape("X"); })
    .Kernel([]<typename T>(const KernelContext& k) {
      ++kernel_calls;
      std::ranges::copy(k.Input<T>("X"), k.Output<T>("Out").begin());
    })
    .Gradient([](Var dy) { return dy; });

OPGRAD_REGISTER_OP(single_sin)
    .Input("X")
    .Output("Out")
    .Elementwise<kSingle>([](auto x) { return std::sin(x); })
    .Gradient([](Var dy, Var, Var x) { return dy * Cos(x); });

Var Skew(const Var& x, const Operand& factor) { return Apply("skew", {x, factor}); }

Tensor Random(const Shape& shape, DType dtype = kDouble, uint64_t salt = 0,
              Interval range = {-2, 2}) {
  return RandomTensor({dtype, shape}, KeyOf(DefaultSeed()).Fold(salt), range);
}

MATCHER(Passes, "") { return arg.verdict == CheckResult::kPassed; }
MATCHER_P(Blames, input, "") { return arg.verdict == CheckResult::kFailed && arg.input == input; }
MATCHER(FindsKink, "") { return arg.verdict == CheckResult::kNotDifferentiable; }

TEST(Direction, MixesTheDrawWithAnEvenShare) {
  EXPECT_THAT(
      ToDirection({3, -4, 0}),
      ElementsAre(DoubleNear(0.5998, 1e-4), DoubleNear(-0.7981, 1e-4), DoubleNear(0.0577, 1e-4)));
  EXPECT_TRUE(ToDirection({}).empty());
}

TEST(Direction, HasUnitLengthAndNoTinyElement) {
  std::vector<double> z(10000);
  DrawNormal(KeyOf(DefaultSeed()), 0, 10000, z.data());
  const std::vector<double> d = ToDirection(z);
  EXPECT_NEAR(std::inner_product(d.begin(), d.end(), d.begin(), 0.0), 1, 1e-12);
  for (double element : d) ASSERT_GE(std::abs(element), 0.1 / 100);
}

TEST(NumericalGrad, GivesEachElementInFloat64) {
  const auto f = [](Var x, Var y) { return x * x * y; };
  const NamedTensors inputs = {{"x", Tensor::Of({1, 3})}, {"y", Tensor::Of(5)}};
  const NamedTensors sum = NumericalGrad(f, inputs);
  ASSERT_EQ(sum.size(), 2);
  EXPECT_EQ(sum[0].value.dtype(), kDouble);
  EXPECT_THAT(sum[0].value, Holds({10, 30}, 1e-9));
  EXPECT_THAT(sum[1].value, Holds(10, 1e-9));

  const NamedTensors weighted =
      NumericalGrad(f, inputs, {.excluded = {"x"}, .output_gradients = {Tensor::Of({2, -1})}});
  ASSERT_EQ(weighted.size(), 1);
  EXPECT_EQ(weighted[0].name, "y");
  EXPECT_THAT(weighted[0].value, Holds(-7, 1e-9));
}

TEST(GradientCheck, CostDoesNotGrowWithTheElements) {
  const auto calls = [](int64_t count) {
    kernel_calls = 0;
    EXPECT_THAT(
        CheckBackward([](Var x) { return Apply("counted", {x}); }, {{"x", Random({count})}}),
        Passes());
    return kernel_calls;
  };
  EXPECT_EQ(calls(3), calls(30000));
}

TEST(GradientCheck, NamesTheElementBothValuesTheToleranceAndTheSeed) {
  const Tensor factor = Tensor::Full({100, 100}, 1, kDouble);
  factor.mutable_data<double>()[4217] = 1.5;
  const CheckResult result = CheckBackward(
      [](Var x, Var f) { return Skew(x, f); }, {{"x", Random({100, 100})}, {"f", factor}},
      {.seed = 7, .excluded = {"f"}, .output_gradients = {Tensor::Full({100, 100}, 2)}});
  EXPECT_THAT(result, Blames("x"));
  EXPECT_THAT(result.message, AllOf(HasSubstr("at [42, 17] is 3, but finite differences give 2"),
                                    HasSubstr("tolerance"), HasSubstr("Seed 7")));
}

TEST(GradientCheck, TestsEachInputAtItsOwnScale) {
  for (DType dtype : {kSingle, kDouble}) {
    const NamedTensors inputs = {{"large", Random({1000}, dtype, 0, {1e4, 2e4})},
                                 {"small", Random({1}, dtype, 1, {1e-3, 2e-3})}};
    EXPECT_THAT(CheckBackward([](Var a, Var b) { return a * a + b; }, inputs), Passes());
    EXPECT_THAT(CheckBackward([](Var a, Var b) { return a * a + Skew(b, 1.01); }, inputs),
                Blames("small"));
  }
}

TEST(GradientCheck, UnevenOutputGradientsExposeAZeroSoftmaxGradient) {
  const auto f = [](Var x) { return Softmax(Skew(x, 0)); };
  EXPECT_THAT(CheckBackward(f, {{"x", Random({5})}}), Blames("x"));
  EXPECT_THAT(CheckBackward(f, {{"x", Random({5})}}, {.output_gradients = {Tensor::Full({5}, 1)}}),
              Passes());
}

TEST(GradientCheck, CatchesAZeroGradientWhereTheRightOneIsTiny) {
  EXPECT_THAT(CheckBackward([](Var x) { return Mean(Skew(x, 0)) * 1e-6; },
                            {{"x", Random({50000}, kSingle)}}),
              Blames("x"));
}

TEST(GradientCheck, StepSurvivesFloat32AtAThousand) {
  const NamedTensors inputs = {{"x", Tensor::Of({1000, 1001})}};
  EXPECT_THAT(CheckBackward([](Var x) { return Sin(x); }, inputs), Passes());
  EXPECT_THAT(CheckBackward([](Var x) { return Sin(Skew(x, 1.01)); }, inputs), Blames("x"));
}

TEST(GradientCheck, SaysWhereThereIsNoDerivative) {
  const NamedTensors inputs = {{"x", Tensor::Of({1, 0, -2}, kDouble)}};
  const CheckResult kink = CheckBackward([](Var x) { return Relu(x); }, inputs);
  EXPECT_THAT(kink, FindsKink());
  EXPECT_THAT(kink.message, HasSubstr("not differentiable here: \"x\" is 0 at [1]"));
  EXPECT_THAT(CheckBackward([](Var x) { return Floor(x) + x; }, inputs), FindsKink());
  EXPECT_THAT(CheckBackward([](Var x) { return Sqrt(x); }, inputs), FindsKink());
}

TEST(GradientCheck, KinksThatCancelInASumAreNoFailure) {
  const auto f = [](Var x) { return Sum(Relu(x) * x.program().Constant({1, -1, 1, -1}, kDouble)); };
  for (uint64_t seed = 0; seed < 200; ++seed) {
    ASSERT_THAT(CheckBackward(f, {{"x", Tensor::Full({4}, 0, kDouble)}}, {.seed = seed}),
                FindsKink());
  }
}

TEST(GradientCheck, ShrinksItsStepPastANearbyKink) {
  const NamedTensors inputs = {{"x", Tensor::Of({1.0, 3e-7}, kDouble)}};
  EXPECT_THAT(CheckBackward([](Var x) { return Relu(x); }, inputs), Passes());
  EXPECT_THAT(CheckBackward([](Var x) { return Relu(Skew(x, 1.01)); }, inputs), Blames("x"));
}

TEST(GradientCheck, PowersAtZeroAreNoKink) {
  const NamedTensors zero = {{"x", Tensor::Of(0, kDouble)}};
  EXPECT_THAT(CheckBackward([](Var x) { return x * x * x; }, zero), Passes());
  EXPECT_THAT(CheckDoubleBackward([](Var x) { return x * x * x; }, zero), Passes());
  EXPECT_THAT(CheckBackward([](Var x) { return x * x * x * x * x; }, zero), Passes());
}

TEST(GradientCheck, AllowsNoElements) {
  for (const auto check : {CheckBackward, CheckDoubleBackward, CheckForwardMode}) {
    EXPECT_THAT(check([](Var x) { return Tanh(x); }, {{"x", Random({0, 3})}}, {}), Passes());
  }
}

TEST(GradientCheck, LeavesExcludedInputsAlone) {
  const auto f = [](Var x, Var y) { return x * Skew(y, -1); };
  const NamedTensors inputs = {{"x", Random({3})}, {"y", Random({3}, kDouble, 1)}};
  for (const auto check : {CheckBackward, CheckDoubleBackward, CheckForwardMode}) {
    EXPECT_THAT(check(f, inputs, {.excluded = {"y"}}), Passes());
  }
  EXPECT_THAT(CheckBackward(f, inputs), Blames("y"));
  EXPECT_THAT(CheckForwardMode(f, inputs), Blames("y"));
  EXPECT_ERROR(CheckBackward(f, inputs, {.excluded = {"z"}}), "no input or parameter \"z\"");
}

TEST(GradientCheck, CoversParametersAndRandomOps) {
  const auto model = [](Var x) { return Dropout(Tanh(Linear(x, 6, "fc"))); };
  const NamedTensors inputs = {{"x", Random({4, 3}, kSingle)}};
  for (const auto check : {CheckBackward, CheckDoubleBackward, CheckForwardMode}) {
    EXPECT_THAT(check(model, inputs, {}), Passes());
  }
  const auto wrong = [](Var x) {
    return x * Skew(x.program().Parameter("w", Tensor::Of({1, 2, 3}, x.dtype())), 1.01);
  };
  EXPECT_THAT(CheckBackward(wrong, inputs), Blames("w"));
}

TEST(GradientCheck, AGradientThatCancelsToZeroIsNoFailure) {
  const auto f = [](Var x, Var shift) { return Softmax(x + shift); };
  for (uint64_t seed = 0; seed < 200; ++seed) {
    ASSERT_THAT(CheckBackward(f, {{"x", Random({2, 5}, kSingle, seed)}, {"shift", Tensor::Of(0.5)}},
                              {.seed = seed}),
                Passes());
  }
}

TEST(GradientCheck, RoundingInASaturatedSoftmaxIsNoFailure) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    ASSERT_THAT(CheckBackward([](Var x) { return Softmax(x); }, {{"x", Tensor::Of({4, -4})}},
                              {.seed = seed}),
                Passes());
  }
}

TEST(GradientCheck, IgnoresOutputsThatStayInfinite) {
  EXPECT_THAT(CheckBackward([](Var x) { return LogSoftmax(x); },
                            {{"x", Tensor::Of({1.0, -INFINITY, 2.0}, kDouble)}},
                            {.output_gradients = {Tensor::Of({1, 0, -2})}}),
              Passes());
}

TEST(GradientCheck, FallsBackToFloat32Differences) {
  const NamedTensors inputs = {{"x", Random({20}, kSingle)}};
  EXPECT_THAT(CheckBackward([](Var x) { return Apply("single_sin", {x}); }, inputs), Passes());
  EXPECT_THAT(CheckBackward([](Var x) { return Apply("single_sin", {Skew(x, 1.01)}); }, inputs),
              Blames("x"));
}

TEST(GradientCheck, TakesAWiderTolerance) {
  const auto f = [](Var x) { return Skew(x, 1.0001); };
  EXPECT_THAT(CheckBackward(f, {{"x", Random({5})}}), Blames("x"));
  EXPECT_THAT(CheckBackward(f, {{"x", Random({5})}}, {.tolerance = 1e-3}), Passes());
}

TEST(GradientCheck, RefusesWhatItCannotCheck) {
  const NamedTensors inputs = {{"x", Random({2})}};
  EXPECT_ERROR(CheckBackward([](Var x) { return x > 0; }, inputs), "no float output");
  EXPECT_ERROR(CheckBackward([](Var x, Var y) { return x + y; }, inputs), "takes 2 Vars");
  EXPECT_ERROR(CheckBackward([](Var x) { return x; }, inputs, {.output_gradients = {Random({3})}}),
               "its gradient is [3]");
}

TEST(Mismatch, ComparesTypesExactlyAndNamesTheElement) {
  const Tensor values = Tensor::Of({{1.0, NAN}, {INFINITY, 4.0}});
  EXPECT_EQ(Mismatch(values, values.Clone()), "");
  EXPECT_THAT(Mismatch(values, values.As(kDouble)), HasSubstr("should be float64 [2, 2]"));
  EXPECT_THAT(Mismatch(values, values.Reshaped({4})), HasSubstr("should be float32 [4]"));
  EXPECT_THAT(Mismatch(values, Tensor::Of({{1.0, NAN}, {1e38, 4.0}})),
              HasSubstr("is inf at [1, 0]"));
  EXPECT_NE(
      Mismatch(Tensor::Of(INT64_MAX, DType::kInt64), Tensor::Of(INT64_MAX - 1, DType::kInt64)), "");
}

}  // namespace
}  // namespace opgrad::testing
