#include "opgrad/framework/core/random.h"

#include "opgrad/operators/operators.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

constexpr int64_t kCount = 20011;

class RandomTest : public BackendTest {
 protected:
  Var Ones() const { return FillConstant(program_, {kCount}, 1); }
};
ON_BOTH_BACKENDS(RandomTest);

// The words are those of Random123's Philox4x32, for this counter and key.
TEST(RandomKey, DrawsPhiloxWords) {
  std::vector<double> draws(4);
  DrawUniform({.high = 0x0370734413198a2e, .low = 0x299f31d0a4093822}, 4 * 0x05a308d3243f6a88, 4,
              draws.data());
  for (double& draw : draws) draw *= 0x1p32;
  EXPECT_EQ(draws, (std::vector<double>{0x2fe11a02, 0x572a2f27, 0x2f88763b, 0x78d5e325}));
}

// The tolerances are about four standard errors.
TEST_P(RandomTest, DistributionsHaveTheirMoments) {
  const Var uniform = Uniform(program_, {kCount}, -1, 3), normal = Normal(program_, {kCount}, 5, 2);
  EXPECT_NEAR(Eval(Mean(uniform)).item(), 1, 0.033);
  EXPECT_NEAR(Eval(Mean(Square(uniform - 1))).item(), 4.0 / 3, 0.034);
  EXPECT_NEAR(Eval(Mean(normal)).item(), 5, 0.057);
  EXPECT_NEAR(Eval(Mean(Square(normal - 5))).item(), 4, 0.16);
  EXPECT_NEAR(Eval(Mean(Pow((normal - 5) / 2, 4))).item(), 3, 0.28);
  EXPECT_NEAR(Eval(Mean(Bernoulli(0.2 * Ones()))).item(), 0.2, 0.012);
  EXPECT_NEAR(Eval(Mean(Dropout(Ones(), 0.2))).item(), 1, 0.015);
}

TEST_P(RandomTest, UniformNeverRoundsUpToItsUpperEnd) {
  EXPECT_EQ(Eval(Max(Uniform(program_, {1000}, 16777216, 16777220))).item(), 16777218);
}

TEST_P(RandomTest, DropoutMasksDifferBetweenRunsAndRepeatFromTheSeed) {
  const Var y = Dropout(Ones());
  const auto two_runs = [&] {
    Executor executor(program_, {}, {.backend = GetParam()});
    return std::pair{executor.Run({}, {y})[0], executor.Run({}, {y})[0]};
  };
  const auto first = two_runs(), restarted = two_runs();
  EXPECT_FALSE(Identical(first.first, first.second));
  EXPECT_TRUE(Identical(first.first, restarted.first));
  EXPECT_TRUE(Identical(first.second, restarted.second));
  program_.set_seed(1);
  EXPECT_FALSE(Identical(first.first, two_runs().first));
}

TEST_P(RandomTest, DropoutBackwardUsesTheForwardMask) {
  const Var x = Input("x", Tensor::Full({100}, 1), DType::kFloat32, Shape{-1}),
            y = Dropout(x, 0.25);
  const auto results = MakeExecutor().Run(feeds_, {y, Grad(Sum(y), {x})[0]});
  EXPECT_TRUE(Identical(results[0], results[1]));
  EXPECT_THAT(results[0].ToVector<float>(), ::testing::Contains(0).Times(::testing::Gt(10)));
  EXPECT_THAT(results[0].ToVector<float>(), ::testing::Each(::testing::AnyOf(0, 4.0F / 3)));
}

TEST_P(RandomTest, IdenticalOpsDrawIndependently) {
  const Var x = Ones();
  EXPECT_NEAR(Eval(Mean(Dropout(x) * Dropout(x))).item(), 1, 0.05);
}

TEST_P(RandomTest, DropoutKeepsAllInInferenceAndNothingAtOne) {
  const Var x = Input("x", {1.0, NAN, INFINITY}), y = Dropout(x, 1);
  EXPECT_THAT(Eval(y), Holds({0, 0, 0}));
  EXPECT_THAT(
      Executor(program_.ForInference(), scope_, {.backend = GetParam()}).Run(feeds_, {y})[0],
      Holds({1.0, NAN, INFINITY}));
  EXPECT_ERROR(Dropout(x, 1.5), "\"p\"");
}

TEST(RandomDrawTest, DependsOnNeitherThreadsNorBackEnd) {
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Program program;
    const Var uniform = Uniform(program, {kCount}, 0, 1, dtype);
    const Vars draws = {uniform, Bernoulli(uniform), Dropout(uniform, 0.3),
                        Normal(program, {kCount}, 0, 1, dtype)};
    const auto plain = Executor(program, {}, {.backend = Backend::kReference}).Run({}, draws);
    const auto one = Executor(program, {}, {.threads = 1}).Run({}, draws);
    const auto three = Executor(program, {}, {.threads = 3}).Run({}, draws);
    for (size_t i = 0; i < draws.size(); ++i) {
      EXPECT_TRUE(Identical(one[i], three[i])) << i;
      const double rounding = dtype == DType::kFloat32 ? 2e-7 : 1e-14;
      EXPECT_THAT(one[i], Holds(plain[i], i + 1 == draws.size() ? rounding : 0)) << i;
    }
  }
}

}  // namespace
}  // namespace opgrad
