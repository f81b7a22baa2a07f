#include "opgrad/operators/nn/loss.h"

#include "opgrad/tests/values.h"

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

}  // namespace
}  // namespace opgrad
