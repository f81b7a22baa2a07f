#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

class CutTest : public BackendTest {
 protected:
  static Var Above(const Var& x, const Operand& limit) { return MaskedSelect(x, x > limit); }
  static std::vector<Feed> X(const Literal& values) { return {{"x", Tensor::Of(values)}}; }

  const Var x_ = program_.Input("x", {-1});
};
ON_BOTH_BACKENDS(CutTest);

TEST_P(CutTest, PlansTheRestOnceForEachSize) {
  const Var y = Above(x_, 0) * 10;
  Executor executor = MakeExecutor();
  EXPECT_THAT(executor.Run(X({1, -2, 3}), {y})[0], Holds({10, 30}));
  EXPECT_THAT(executor.Run(X({-1, 2, -3}), {y})[0], Holds({20}));
  EXPECT_EQ(executor.Run(X({-1, -2, -3}), {y})[0].shape(), Shape{0});
  const int64_t plans = executor.plans_made();
  EXPECT_THAT(executor.Run(X({-4, 5, 6}), {y})[0], Holds({50, 60}));
  EXPECT_EQ(executor.plans_made(), plans);
}

TEST_P(CutTest, FetchesFromBothSides) {
  const Var early = x_ * 2, late = Above(early, 0), constant = program_.Constant(7, x_.dtype());
  const Var w = program_.Parameter("w", Tensor::Of(5));
  const auto results = MakeExecutor().Run(X({1, -2}), {late, early, x_, constant, w, early, late});
  EXPECT_THAT(results, ::testing::ElementsAre(Holds({2}), Holds({2, -4}), Holds({1, -2}), Holds(7),
                                              Holds(5), Holds({2, -4}), Holds({2})));
}

TEST_P(CutTest, WritesIntoGivenPlaces) {
  const Var early = x_ * 2, late = Above(early, 0);
  const Tensor a(DType::kFloat32, {2}), b(DType::kFloat32, {1});
  Executor executor = MakeExecutor();
  executor.Run(X({1, -2}), {{early, a}, {late, b}});
  EXPECT_THAT(a, Holds({2, -4}));
  EXPECT_THAT(b, Holds({2}));
  EXPECT_ERROR(executor.Run(X({1, 2}), {{late, b}}), "the place given");
}

TEST_P(CutTest, CutsSeveralTimesInARow) {
  const Var positive = Above(x_, 0), large = Above(positive, Mean(positive));
  const Var largest = Above(large, Mean(large));
  const Var dx = Grad(Sum(largest * largest) + Sum(positive), {x_})[0];
  Executor executor = MakeExecutor();
  EXPECT_THAT(executor.Run(X({-9, 1, 6, 2, 7}), {large, largest, dx}),
              ::testing::ElementsAre(Holds({6, 7}), Holds({7}), Holds({0, 1, 1, 1, 15})));
  EXPECT_THAT(executor.Run(X({8, 1, -1, 9, 10}), {large, largest, dx}),
              ::testing::ElementsAre(Holds({8, 9, 10}), Holds({10}), Holds({1, 1, 0, 1, 21})));
}

TEST_P(CutTest, JoinsIndependentCuts) {
  const Var y = Concat({Above(x_, 0), -Above(-x_, 0)});
  EXPECT_THAT(MakeExecutor().Run(X({-1, 2, 0, -3}), {y})[0], Holds({2, -1, -3}));
}

TEST_P(CutTest, DifferentiatesToSecondOrderAndForward) {
  const Var y = Above(x_, 0), cubes = y * y * y;
  const Var first = Grad(Mean(cubes), {x_})[0], second = Grad(Sum(first), {x_})[0];
  const Var tangent = Jvp(cubes, {x_}, {OnesLike(x_)})[0];
  EXPECT_THAT(MakeExecutor().Run(X({2, -1, 4}), {first, second, tangent}),
              ::testing::ElementsAre(Holds({6, 0, 24}), Holds({6, 0, 12}), Holds({12, 48})));
}

TEST_P(CutTest, ReadsOnlyTheSizeOfALateValue) {
  const Var y = Above(x_, 0);
  EXPECT_THAT(MakeExecutor().Run(X({2, -1, 4}), {ShapeOf(y), OnesLike(y), x_ * y.size(0)}),
              ::testing::ElementsAre(Holds({2}), Holds({1, 1}), Holds({4, -2, 8})));
}

TEST_P(CutTest, AppliesUpdatesFromBothSidesAfterEveryRead) {
  const Var w = program_.Parameter("w", Tensor::Of({1, -1, 2}));
  const Var steps = program_.Parameter("steps", Tensor::Of(1));
  const Var loss = Sum(Above(w * x_, 0)) * steps;
  Assign(steps, steps + 1);
  Assign(w, w - Grad(loss, {w})[0]);
  Executor executor = MakeExecutor();
  EXPECT_THAT(executor.Run(X({1, 1, 1}), {loss})[0], Holds(3));
  EXPECT_THAT(executor.Run(X({1, 1, 1}), {loss, w}),
              ::testing::ElementsAre(Holds(2), Holds({0, -1, 1})));
  EXPECT_THAT(Eval(w), Holds({0, -1, -1}));
  EXPECT_THAT(Eval(steps), Holds(3));
}

TEST_P(CutTest, ChangesNoStateIfTheRestFails) {
  const Var steps = program_.Parameter("steps", Tensor::Of(0));
  Assign(steps, steps + 1);
  const Var pairs = Reshape(Above(x_, 0), {-1, 2});
  Executor executor = MakeExecutor();
  EXPECT_ERROR(executor.Run(X({1, 2, 3}), {pairs}), "cut_test.cc");
  EXPECT_THAT(Eval(steps), Holds(0));
  EXPECT_THAT(executor.Run(X({1, -2, 3}), {pairs})[0], Holds({{1, 3}}));
  EXPECT_THAT(Eval(steps), Holds(1));
}

TEST_P(CutTest, TakesASizeFromState) {
  const Var length = program_.State("length", {}, {}, DType::kInt64);
  Assign(length, length + 1);
  const Var y = Slice(x_, {0}, {0}, {Size(length)});
  Executor executor = MakeExecutor();
  for (int64_t step = 0; step < 3; ++step) {
    EXPECT_EQ(executor.Run(X({1, 2, 3}), {y})[0].shape(), Shape{step});
  }
}

TEST_P(CutTest, TakesFedSizesOnBothSides) {
  const Size n(program_.Input("n", {}, DType::kInt64)), m(program_.Input("m", {}, DType::kInt64));
  const Var kept = Above(Tile(x_, {n}), 0), y = Pad(kept, {m}, {kept.size(0) - n});
  Executor executor = MakeExecutor();
  const auto run = [&](int copies, int zeros) {
    return executor.Run({{"x", Tensor::Of({1, -1, 2})},
                         {"n", Tensor::Of(copies, DType::kInt64)},
                         {"m", Tensor::Of(zeros, DType::kInt64)}},
                        {y})[0];
  };
  EXPECT_THAT(run(1, 0), Holds({1, 2, 0}));
  EXPECT_THAT(run(2, 0), Holds({1, 2, 1, 2, 0, 0}));
  EXPECT_THAT(run(1, 1), Holds({0, 1, 2, 0}));
}

TEST_P(CutTest, CarriesOneOutputOfSeveralAcross) {
  const Vars halves = Split(x_, 2);
  const Var y = Concat({Above(halves[0], 0), halves[1]});
  const Var dx = Grad(Sum(y * y), {x_})[0];
  EXPECT_THAT(MakeExecutor().Run(X({-1, 2, -3, 4}), {y, dx}),
              ::testing::ElementsAre(Holds({2, -3, 4}), Holds({0, 4, -6, 8})));
}

TEST_P(CutTest, NeedsNoCutWhenTheLateValueIsFed) {
  const Var y = Above(x_, 0), total = Sum(y);
  Executor executor = MakeExecutor();
  EXPECT_THAT(executor.Run({{y, Tensor::Of({1, 2})}}, {total})[0], Holds(3));
  EXPECT_EQ(executor.plans_made(), 1);
}

TEST_P(CutTest, OutlastsThePlanCache) {
  const Var limit = program_.Input("limit", {}), count = ShapeOf(Above(x_, limit));
  const Tensor values = Eval(Arange(program_, 0.0, 100));
  Executor executor = MakeExecutor();
  for (int run = 0; run < 200; ++run) {
    EXPECT_THAT(executor.Run({{x_, values}, {limit, Tensor::Of(run % 100)}}, {count})[0],
                Holds({99 - run % 100}));
  }
}

}  // namespace
}  // namespace opgrad
