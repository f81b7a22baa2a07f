#include "opgrad/operators/reduce/reduce.h"

#include <algorithm>
#include <numeric>

#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/tests/backends.h"

namespace opgrad {
namespace {

class ReduceTest : public BackendTest {
 protected:
  Var Zeros(const std::string& name, const Shape& shape) {
    return Input(name, Tensor::Full(shape, 0));
  }
  static Var Slope(const Var& y, const Var& x) { return Grad(Sum(y), {x})[0]; }
};
ON_BOTH_BACKENDS(ReduceTest);

TEST_P(ReduceTest, TiesShareTheGradient) {
  const Var x = Input("x", {4, 9, 9, 9});
  EXPECT_THAT(Eval(Slope(6 * Max(x), x)), Holds({0, 2, 2, 2}));
  EXPECT_THAT(Eval(Slope(6 * Min(-x), x)), Holds({0, -2, -2, -2}));
  EXPECT_THAT(Eval(Slope(6 * Norm(x, {}, false, INFINITY), x)), Holds({0, 2, 2, 2}));
}

TEST_P(ReduceTest, NanWinsWhereverItLies) {
  const Var x = program_.Input("x", {3, 300});
  const Vars out = {Max(x),    Min(x),         ArgMax(x),
                    ArgMin(x), Sum(Max(x, 0)), Sum(Min(Reshape(x, {20, 45}), 0))};
  Executor executor = MakeExecutor();
  for (int at = 0; at < 900; at += 29) {
    const Tensor values = testing::RandomTensor(x.type(), testing::KeyOf(0));
    values.mutable_data<float>()[at] = values.mutable_data<float>()[899] = NAN;
    if (at % 2 == 0) values.mutable_data<float>()[899] = 0;
    const std::vector<Tensor> got = executor.Run({{x, values}}, out);
    for (int i : {0, 1, 4, 5}) EXPECT_THAT(got[i], Holds(NAN)) << at;
    for (int i : {2, 3}) EXPECT_THAT(got[i], Holds(at, 0));
  }
}

TEST_P(ReduceTest, InfinitiesAreOrdinaryExtremes) {
  const Var x = Input("x", {{-INFINITY, -INFINITY}, {1, INFINITY}});
  EXPECT_THAT(Eval(Max(x, 1)), Holds({-INFINITY, INFINITY}));
  EXPECT_THAT(Eval(ArgMax(x, 1)), Holds({0, 1}));
  EXPECT_THAT(Eval(LogSumExp(x, 1)), Holds({-INFINITY, INFINITY}));
  EXPECT_THAT(Eval(Slope(Max(x, 1), x)), Holds({{0.5, 0.5}, {0, 1}}));
}

TEST_P(ReduceTest, LogSumExpOfAFullyMaskedRowHasNoGradient) {
  const Var x = Input("x", {{-INFINITY, -INFINITY}, {-INFINITY, 1000}});
  EXPECT_THAT(Eval(Slope(LogSumExp(x, 1), x)), Holds({{0, 0}, {0, 1}}));
}

TEST_P(ReduceTest, EmptyAxesGiveTheIdentity) {
  const Var x = Zeros("x", {2, 0});
  EXPECT_THAT(Eval(Sum(x, 1)), Holds({0, 0}));
  EXPECT_THAT(Eval(Prod(x, 1)), Holds({1, 1}));
  EXPECT_THAT(Eval(Mean(x, 1)), Holds({NAN, NAN}));
  EXPECT_THAT(Eval(Variance(x, 1)), Holds({NAN, NAN}));
  EXPECT_THAT(Eval(LogSumExp(x, 1)), Holds({-INFINITY, -INFINITY}));
  EXPECT_THAT(Eval(Any(x, 1)), Holds({false, false}));
  EXPECT_THAT(Eval(All(x, 1)), Holds({true, true}));
  for (double ord : {0.0, 1.0, 2.0, 3.0, HUGE_VAL}) {
    EXPECT_THAT(Eval(Norm(x, 1, false, ord)), Holds({0, 0})) << ord;
  }
  EXPECT_EQ(Eval(Max(x, 0)).shape(), Shape({0}));
  EXPECT_EQ(Eval(Slope(Prod(x, 1), x)).shape(), Shape({2, 0}));
}

TEST_P(ReduceTest, RefusesToChooseFromAnAxisThatTurnsOutEmpty) {
  const Var x = Input("x", Tensor::Full({2, 0}, 0), DType::kFloat32, Shape{2, -1});
  EXPECT_ERROR(Eval(Max(x, 1)), "axis 1 has no elements");
  EXPECT_ERROR(Eval(ArgMin(x)), "axis 1 has no elements");
  EXPECT_ERROR(Eval(TopK(x, 1).values), "must not exceed");
}

TEST_P(ReduceTest, AnEmptyListOfAxesReducesNothing) {
  const Var x = Input("x", {2, -3});
  const std::vector<int64_t> none;
  EXPECT_THAT(Eval(Sum(x, none)), Holds({2, -3}));
  EXPECT_THAT(Eval(Slope(Prod(x, none), x)), Holds({1, 1}));
  EXPECT_THAT(Eval(LogSumExp(Reshape(x, {1, 2}), none)), Holds({{2, -3}}));
}

TEST_P(ReduceTest, RefusesExtremeAttributesWithoutOverflow) {
  const Var x = Input("x", {1, 3});
  EXPECT_ERROR(Sum(x, INT64_MIN), "out of range");
  EXPECT_ERROR(CumSum(x, INT64_MAX), "out of range");
  EXPECT_ERROR(TopK(x, INT64_MAX), "must not exceed");
  EXPECT_ERROR(TopK(x, -1), "negative");
  EXPECT_THAT(Eval(Variance(x, {}, false, INT64_MIN)), Holds(0));
  EXPECT_THAT(Eval(Variance(x, {}, false, INT64_MAX)), Holds(INFINITY));
}

TEST_P(ReduceTest, ProdHasEveryDerivativeAtZeros) {
  const Var x = Input("x", {{0, 2, 5}, {0, 0, 7}, {0, 0, 0}}, DType::kFloat32, Shape{-1, -1});
  const Var first = Slope(Prod(x, 1), x), second = Slope(first, x), third = Slope(second, x);
  EXPECT_THAT(Eval(first), Holds({{10, 0, 0}, {0, 0, 0}, {0, 0, 0}}));
  EXPECT_THAT(Eval(second), Holds({{7, 5, 2}, {7, 7, 0}, {0, 0, 0}}));
  EXPECT_THAT(Eval(third), Holds({{2, 2, 2}, {2, 2, 2}, {2, 2, 2}}));
}

TEST_P(ReduceTest, ProdOverSeveralAxesHasAGradientAtAZero) {
  const Var x = Input("x", {{2, 3}, {0, 5}});
  EXPECT_THAT(Eval(Slope(Prod(x), x)), Holds({{0, 0}, {30, 0}}));
}

TEST_P(ReduceTest, ProdHasAGradientWhereTheProductItselfIsOutOfRange) {
  const Var x =
      Input("x", {{0x1p-100, 0x1p-100, -4.0}, {0x1p100, 0x1p100, 0.5}, {HUGE_VAL, -2.0, 3.0}});
  EXPECT_THAT(
      Eval(Slope(Prod(x, 1), x)),
      Holds({{-0x1p-98, -0x1p-98, 0.0}, {0x1p99, 0x1p99, HUGE_VAL}, {-6.0, HUGE_VAL, -HUGE_VAL}},
            0));
}

TEST_P(ReduceTest, NormOfZerosHasDerivativesOfZero) {
  const Var x = Zeros("x", {2});
  for (double ord : {0.5, 1.0, 1.5, 2.0, 4.0, -1.0, HUGE_VAL}) {
    const Var norm = Norm(x, {}, false, ord), first = Slope(norm, x);
    EXPECT_THAT(Eval(norm), Holds(0)) << ord;
    EXPECT_THAT(Eval(first), Holds({0, 0})) << ord;
    EXPECT_THAT(Eval(Slope(first, x)), Holds({0, 0})) << ord;
  }
}

TEST_P(ReduceTest, NormKeepsItsCurvatureAtOneZeroElement) {
  const Var x = Input("x", {0, 4});
  EXPECT_THAT(Eval(Slope(Slope(Norm(x), x), x)), Holds({0.25, 0}));
}

TEST_P(ReduceTest, NormOfAHighOrderDoesNotOverflow) {
  EXPECT_THAT(Eval(Norm(Input("x", {300, -300}), {}, false, 100)), Holds(302.08667));
}

TEST_P(ReduceTest, IntegersKeepEveryDigit) {
  const int64_t big = (int64_t{1} << 60) + 1;
  const Var x = Input("x", {big - 1, big}, DType::kInt64);
  EXPECT_EQ(Eval(Max(x)).item<int64_t>(), big);
  EXPECT_EQ(Eval(TopK(x, 1).values).item<int64_t>(), big);
  EXPECT_EQ(Eval(Sum(x)).item<int64_t>(), 2 * big - 1);
  const Var bytes = Input("bytes", {200, 100}, DType::kUint8);
  EXPECT_THAT(Eval(Prod(bytes)), Holds(20000, 0));
  EXPECT_THAT(Eval(CumSum(bytes, 0, true)), Holds({300, 100}, 0));
  EXPECT_THAT(Eval(CumSum(Input("signed", {-2, -3}, DType::kInt32), 0)), Holds({-2, -5}, 0));
}

TEST_P(ReduceTest, TopKPutsNanFirstAndKeepsTiesInOrder) {
  const Var x = Input("x", {-0.0, NAN, 3, 0.0, 3, -INFINITY});
  EXPECT_THAT(Eval(TopK(x, 6).indices), Holds({1, 2, 4, 0, 3, 5}));
  EXPECT_THAT(Eval(TopK(x, 6, 0, false).indices), Holds({5, 0, 3, 2, 4, 1}));
  EXPECT_THAT(Eval(Slope(TopK(x, 2).values, x)), Holds({0, 1, 1, 0, 0, 0}));
}

TEST_P(ReduceTest, TopKAgreesWithAStableSort) {
  for (DType dtype : {DType::kInt32, DType::kInt64, DType::kFloat32, DType::kFloat64}) {
    for (int64_t length : {1, 3, 7, 16, 29, 67, 250, 700}) {
      const Tensor values =
          testing::RandomTensor({dtype, {length}}, testing::KeyOf(length), Interval{-90, 90});
      const std::vector<double> numbers = values.ToVector();
      std::vector<int64_t> order(length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return numbers[i]; });
      const Var x = Input(StrCat(dtype, length), values, dtype, Shape{-1});
      for (int parts : {700, 100, 7, 1}) {
        EXPECT_EQ(Eval(TopK(x, x.size(0) / parts).indices).ToVector<int64_t>(),
                  std::vector(order.begin(), order.begin() + length / parts));
      }
    }
  }
}

// Adding 0.1 a million times in order is off by a percent.
TEST_P(ReduceTest, LongSumsStayAccurateAlongAnyAxis) {
  const int64_t count = 3 << 19;
  const Var x = Input("x", Tensor::Full({count}, 0.1));
  for (const auto& [shape, axis] : std::vector<std::pair<Shape, int>>{
           {{count}, 0}, {{count / 3, 3}, 0}, {{count / 48, 48}, 0}, {{3, count / 3}, 1}}) {
    const Var shaped = Reshape(x, ToSizes(shape.vector()));
    for (const Var& terms : {shaped, Abs(shaped)}) {  // The second sum ends a fused chain.
      for (double mean : Eval(Mean(terms, axis)).ToVector()) {
        ASSERT_NEAR(mean, 0.1F, 3e-8) << ToString(shape);
      }
    }
  }
  EXPECT_THAT(Eval(Max(CumSum(x, 0))), Holds(0.1 * count, 2e-7));
}

TEST_P(ReduceTest, VarianceIgnoresAMeanThatDwarfsTheSpread) {
  const Var x = Tile(Input("x", {8e6, 8e6 + 1, 8e6 + 3}), {1000});
  EXPECT_THAT(Eval(Variance(x)), Holds(14.0 / 9));
}

// The shapes reach each way of cutting the work: by lines, along lines, narrow, wide and ragged.
TEST(FastReduceTest, MatchesTheReferenceOverEverySetOfAxes) {
  for (const Shape& shape :
       {Shape{2, 301, 167}, Shape{7, 1, 3, 2, 17}, Shape{33, 3100}, Shape{34001, 3}}) {
    const Program program;
    std::vector<Feed> feeds;
    Vars fetches;
    for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
      const Var x = RandomInput(program, feeds, {dtype, shape}, Interval{-1, 3});
      for (int set = 0; set < 1 << shape.rank(); ++set) {
        std::vector<int64_t> axes;
        for (int axis = 0; axis < shape.rank(); ++axis) {
          if ((set >> axis & 1) != 0) axes.push_back(axis);
        }
        fetches.insert(fetches.end(), {Sum(x, axes), Max(x, axes), Min(x, axes)});
        if (axes.size() == 1)
          fetches.insert(fetches.end(), {ArgMax(x, axes), CumSum(x, axes[0], true)});
      }
    }
    SCOPED_TRACE(ToString(shape));
    ExpectCpuMatchesReference(feeds, fetches);
  }
}

}  // namespace
}  // namespace opgrad
