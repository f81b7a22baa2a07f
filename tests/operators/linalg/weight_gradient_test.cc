// The plans for gradients of weights that are transposed or shared.

#include <gmock/gmock.h>

#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class WeightGradientTest : public ::testing::Test {
 protected:
  Var Random(const std::string& name, const Shape& shape) const {
    return program_.Parameter(name, shape, Init::Normal(0, 0.3), DType::kFloat64);
  }

  // The plan that reads the gradient, once that is seen to match the reference.
  std::string Plan(const Var& loss) const {
    const Var read = Sin(Grad(loss, {w_})[0]);
    Executor tuned(program_), reference(program_, {}, {.backend = Backend::kReference});
    EXPECT_THAT(tuned.Run({}, {read})[0], Holds(reference.Run({}, {read})[0], 1e-12));
    return tuned.DescribeLastPlan();
  }

  Program program_;
  Var w_ = Random("w", {40, 24});
};

TEST_F(WeightGradientTest, OfATransposedFactorIsMadeInTheWeightsOrder) {
  const Var x = Random("x", {2, 3, 24}), y = Random("y", {40, 5});
  const Var right = Sum(Sin(MatMul(x, Transpose(w_)))), left = Sum(Sin(MatMul(Transpose(w_), y)));
  const Var direct =
      Sum(Sin(Gemm(Reshape(x, {6, 24}), w_, false, true))) + Sum(Sin(Gemm(w_, y, true)));
  const std::vector<Tensor> both =
      Executor(program_).Run({}, {Grad(right + left, {w_})[0], Grad(direct, {w_})[0]});
  EXPECT_THAT(both[0], Holds(both[1], 1e-12));
  EXPECT_THAT(Plan(right), Not(HasSubstr("transpose ->")));
  EXPECT_THAT(Plan(left), Not(HasSubstr("transpose ->")));
}

TEST_F(WeightGradientTest, FollowsWhatIsFedForTheTransposesGradient) {
  const Var transposed = Transpose(w_);
  const Vars gradients = Grad(Sum(MatMul(Random("x", {2, 24}), transposed)), {transposed, w_});
  const Tensor sevens = Tensor::Full({24, 40}, 7, DType::kFloat64);
  EXPECT_THAT(Executor(program_).Run({{gradients[0], sevens}}, {gradients[1]})[0],
              Holds(sevens.Reshaped({40, 24})));
}

TEST_F(WeightGradientTest, OfATiedEmbeddingHasNoTableOfZeros) {
  const Var ids = program_.Constant({3, 39, 3}, DType::kInt64);
  const Var loss = Sum(Sin(MatMul(Gather(w_, ids), Transpose(w_))));
  EXPECT_THAT(Plan(loss), AllOf(Not(HasSubstr("broadcast")), Not(HasSubstr("transpose ->"))));
}

TEST_F(WeightGradientTest, OfSeveralLookupsSharesOneTable) {
  const auto lookup = [&](const Literal& ids, int axis) {
    return Sum(Sin(Gather(w_, program_.Constant(ids, DType::kInt64), axis)));
  };
  const std::string plan = Plan(lookup({3, 39, 3}, 0) + lookup({3, 0}, 0) + lookup({5}, 1));
  EXPECT_THAT(plan, Not(HasSubstr(": add")));
}

}  // namespace
}  // namespace opgrad
