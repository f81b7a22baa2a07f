#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::HasSubstr;

TEST(DescribePlan, GivesTheStepsOfARunWithoutRunning) {
  const Program program;
  const Var x = program.Input("x", {-1, 6}), loss = Sum(Relu(Linear(x, 4, "fc")));
  Minimize(loss, Sgd{.learning_rate = 0.5});
  Executor executor(program);
  const Tensor before = executor.scope().Get("fc.w");
  const std::string training = executor.DescribePlan({{x, Shape{32, 6}}}, {loss});
  const std::string evaluating = executor.DescribePlan({{x, Shape{32, 6}}}, {loss}, Updates({}));
  EXPECT_TRUE(Identical(executor.scope().Get("fc.w"), before));
  EXPECT_EQ(executor.scope().step(), 0);

  executor.Run({{x, Tensor::Full({32, 6}, 1)}}, {loss});
  EXPECT_EQ(training, executor.DescribeLastPlan());
  executor.Run({{x, Tensor::Full({32, 6}, 1)}}, {loss}, Updates({}));
  EXPECT_EQ(evaluating, executor.DescribeLastPlan());
}

TEST(DescribePlan, NeedsTheValueOfAFeedThatGivesASize) {
  const Program program;
  const Var x = program.Input("x", {6}), n = program.Input("n", {}, DType::kInt64);
  const Var rows = Exp(Reshape(x, {Size(n), -1})), pairs = Exp(Reshape(x, {Size(n), 2}));
  Executor executor(program);
  const PlannedFeed data(x, Shape{6}), unknown(n, Shape{});
  EXPECT_THAT(executor.DescribePlan({data, {n, Tensor::Of(3, DType::kInt64)}}, {rows}),
              HasSubstr("[3, 2]"));
  EXPECT_ERROR(executor.DescribePlan({data, unknown}, {rows}), "\"n\" gives a size, so");
  EXPECT_ERROR(executor.DescribePlan({data, unknown}, {pairs}), "If \"n\" gives a size");
}

TEST(DescribePlan, RefusesAShapeThatCannotBeFed) {
  const Program program;
  const Var x = program.Input("x", {-1, 6}), y = Exp(x);
  Executor executor(program);
  EXPECT_ERROR(executor.DescribePlan({{x, Shape{-1, 6}}}, {y}), "has a negative size");
  EXPECT_ERROR(executor.DescribePlan({{x, Shape{2, 5}}}, {y}), "but was fed float32 [2, 5]");
}

}  // namespace
}  // namespace opgrad
