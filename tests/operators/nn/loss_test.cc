#include "opgrad/operators/nn/loss.h"

#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tests/backends.h"

namespace opgrad {
namespace {

using LossTest = BackendTest;
ON_BOTH_BACKENDS(LossTest);

const double kLn3 = std::log(3);

TEST_P(LossTest, CrossEntropyLeavesIgnoredLabelsOutOfTheMean) {
  const Var logits = Input("logits", {{0.0, kLn3}, {0.0, kLn3}}, DType::kFloat32, Shape{-1, 2});
  const Var label = Input("label", {1, 99}, DType::kInt64, Shape{-1});
  const Var loss = CrossEntropy(logits, label, {.ignore_index = 99});
  EXPECT_THAT(Eval(loss), Holds(0.28768));
  EXPECT_THAT(Eval(Grad(loss, {logits})[0]), Holds({{0.25, -0.25}, {0.0, 0.0}}));
}

TEST_P(LossTest, CrossEntropyOfOnlyIgnoredLabelsIsZeroWhateverTheLogits) {
  const Var logits = Input("logits", {{0, kLn3}, {NAN, INFINITY}, {-INFINITY, -INFINITY}});
  const Var label = Input("label", {99, 99, 99}, DType::kInt32);
  for (double smoothing : {0.0, 0.1}) {
    const Var loss =
        CrossEntropy(logits, label, {.ignore_index = 99, .label_smoothing = smoothing});
    const Var first = Grad(loss, {logits})[0];
    EXPECT_THAT(Eval(loss), Holds(0));
    EXPECT_THAT(Eval(first), Holds({{0, 0}, {0, 0}, {0, 0}}));
    EXPECT_THAT(Eval(Grad(Sum(first), {logits})[0]), Holds({{0, 0}, {0, 0}, {0, 0}}));
  }
}

TEST_P(LossTest, CrossEntropyRefusesALabelThatIsNoClass) {
  const Var logits = Input("logits", {{0, kLn3}, {0, kLn3}});
  for (int64_t bad : {int64_t{98}, int64_t{2}, int64_t{-1}, INT64_MIN}) {
    const Var label = Input(program_.FreshName("label"), {1, bad}, DType::kInt64);
    for (const char* reduction : {"mean", "sum"}) {
      const Var loss = CrossEntropy(logits, label, {.ignore_index = 99, .reduction = reduction});
      EXPECT_ERROR(Eval(loss), StrCat("position 1 is ", bad));
      EXPECT_ERROR(Eval(Grad(loss, {logits})[0]), StrCat("position 1 is ", bad));
    }
  }
}

TEST_P(LossTest, CrossEntropyAllowsMinusInfinityInOtherClasses) {
  const Var logits = Input("logits", {0, -INFINITY, kLn3});
  const Var loss = CrossEntropy(logits, Input("label", 2, DType::kUint8));
  const Var first = Grad(loss, {logits})[0];
  EXPECT_THAT(Eval(loss), Holds(0.28768));
  EXPECT_THAT(Eval(first), Holds({0.25, 0, -0.25}));
  EXPECT_THAT(Eval(Grad(Sum(first * first), {logits})[0]), Holds({0.1875, 0, -0.1875}));
}

TEST_P(LossTest, AccuracyFindsTheClassesWhereCrossEntropyDoes) {
  const Var one = Input("one", {0, 2, 1});
  EXPECT_THAT(Eval(Accuracy(one, Input("class", 1, DType::kInt64))), Holds(1));
  const Var batch = Input("batch", {{1, -2}, {3, -4}});
  const Var label = Input("label", {1, 1}, DType::kInt64);
  EXPECT_THAT(Eval(Accuracy(batch, label)), Holds(0));
  EXPECT_THAT(Eval(Accuracy(batch, label, 0)), Holds(0.5));
}

TEST_P(LossTest, CrossEntropyStaysExactAtLargeLogits) {
  const Var logits = Input("logits", {{1e30, 1e30}, {-1e4, 1e4}});
  const Var loss =
      CrossEntropy(logits, Input("label", {0, 0}, DType::kInt64), {.reduction = "none"});
  EXPECT_THAT(Eval(loss), Holds({0.693147, 2e4}));
  EXPECT_THAT(Eval(Grad(Sum(loss), {logits})[0]), Holds({{-0.5, 0.5}, {-1, 1}}));
}

// The expected values are PyTorch's.
TEST_P(LossTest, CrossEntropyWeighsAndSmoothsAlongTheSecondAxis) {
  const Var logits = Input("logits", {{{1, 0, 2}, {0, 3, 1}}});
  const Var loss = CrossEntropy(logits, Input("label", {{1, -100, 0}}, DType::kInt64),
                                {.weight = Input("weight", {0.5, 2}), .label_smoothing = 0.2});
  EXPECT_THAT(Eval(loss), Holds(1.113262));
  EXPECT_THAT(Eval(Grad(loss, {logits})[0]),
              Holds({{{0.520983, 0.0, 0.010075}, {-0.520983, 0.0, -0.010075}}}));
}

TEST_P(LossTest, CrossEntropyOfAnEmptyBatchIsZero) {
  const Var logits = Input("logits", Tensor::Full({0, 3}, 0));
  const Var loss = CrossEntropy(logits, Input("label", Tensor::Full({0}, 0), DType::kInt64));
  EXPECT_THAT(Eval(loss), Holds(0));
  EXPECT_EQ(Eval(Grad(loss, {logits})[0]).shape(), Shape({0, 3}));
}

TEST_P(LossTest, BinaryCrossEntropyIsSmoothAtZeroAndFiniteFarFromIt) {
  const Var x = Input("x", {0, 0, 1e4, -1e4, 1e30}), target = Input("target", {1, 0.25, 0, 1, 1});
  const Var loss = BinaryCrossEntropyWithLogits(x, target, {.reduction = "none"});
  const Var first = Grad(Sum(loss), {x})[0];
  EXPECT_THAT(Eval(loss), Holds({0.693147, 0.693147, 1e4, 1e4, 0}));
  EXPECT_THAT(Eval(first), Holds({-0.5, 0.25, 1, -1, 0}));
  EXPECT_THAT(Eval(Grad(Sum(first), {x})[0]), Holds({0.25, 0.25, 0, 0, 0}));
}

TEST_P(LossTest, BinaryCrossEntropyWeighsThePositiveTerm) {
  const Var loss = BinaryCrossEntropyWithLogits(Input("x", {kLn3, kLn3}), Input("target", {1, 0}),
                                                {.weight = Input("weight", {1, 10}),
                                                 .pos_weight = Input("pos_weight", 3),
                                                 .reduction = "none"});
  EXPECT_THAT(Eval(loss), Holds({3 * std::log(4.0 / 3), 10 * std::log(4)}));
}

TEST_P(LossTest, HuberGradientIsBoundedByDelta) {
  const Var x = Input("x", {-INFINITY, -2, 0.5, 1e30});
  const Var loss = HuberLoss(x, Input("target", {0, 0, 0, 0}), {.reduction = "none", .delta = 2});
  EXPECT_THAT(Eval(loss), Holds({INFINITY, 2, 0.125, 2e30}));
  EXPECT_THAT(Eval(Grad(Sum(loss), {x})[0]), Holds({-2, -2, 0.5, 2}));
}

TEST_P(LossTest, RefusesATargetThatWouldBroadcastOnceSizesAreKnown) {
  const Var x = Input("x", {1, 2}, DType::kFloat32, Shape{-1});
  const Var loss = MseLoss(x, Input("target", Tensor::Full({1}, 0), DType::kFloat32, Shape{-1}));
  EXPECT_ERROR(Eval(loss), "same shape");
  EXPECT_ERROR(Eval(Grad(loss, {x})[0]), "same shape");
}

TEST(FastCrossEntropyTest, MatchesTheReferenceWithEveryOption) {
  for (const Shape& shape : {Shape{1000, 10, 1}, Shape{3, 9001, 1}, Shape{3, 21, 401}}) {
    const Program program;
    std::vector<Feed> feeds;
    Vars fetches;
    for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
      const Var logits = RandomInput(program, feeds, {dtype, shape});
      const Var weight = RandomInput(program, feeds, {dtype, {shape[1]}}, Interval{0.5, 2});
      const Var label = RandomInput(program, feeds, {DType::kInt64, {shape[0], shape[2]}},
                                    Interval{0, static_cast<double>(shape[1])});
      for (const CrossEntropyOptions& options :
           std::vector<CrossEntropyOptions>{{},
                                            {.weight = weight, .ignore_index = 3},
                                            {.reduction = "sum", .label_smoothing = 0.1},
                                            {.weight = weight,
                                             .ignore_index = 3,
                                             .reduction = "none",
                                             .label_smoothing = 0.3}}) {
        const Var loss = CrossEntropy(logits, label, options);
        const Var dy = RandomInput(program, feeds, loss.type());
        fetches.insert(fetches.end(), {loss, Grad(loss, {logits}, {.grad_outputs = {dy}})[0]});
      }
    }
    SCOPED_TRACE(ToString(shape));
    ExpectCpuMatchesReference(feeds, fetches);
  }
}

}  // namespace
}  // namespace opgrad
