// Expected values that are not closed forms come from PyTorch.

#include "opgrad/framework/testing/tensors.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class AttentionTest : public BackendTest {};
ON_BOTH_BACKENDS(AttentionTest);

TEST_P(AttentionTest, MatchesPyTorchWithAnAdditiveMask) {
  const Var q = Input("q", {{1, 0}, {0.5, -1}}), k = Input("k", {{1, 2}, {0, -1}, {2, 1}});
  const Var v = Input("v", {{1}, {-2}, {4}}), bias = Input("bias", {0, 1, -1});
  const Var y = Attention(q, k, v, {.bias = bias});
  const Vars d = Grad(Sum(Square(y)), {q, k, v, bias});
  EXPECT_THAT(Eval(y), Holds({{0.422436}, {-1.478736}}));
  EXPECT_THAT(Eval(d[0]), Holds({{1.145126, 1.368716}, {-1.641955, -2.218378}}));
  EXPECT_THAT(Eval(d[1]),
              Holds({{-0.032311, 0.288212}, {-0.145919, -0.965083}, {0.17823, 0.676871}}));
  EXPECT_THAT(Eval(d[2]), Holds({{0.109305}, {-2.251424}, {0.029519}}));
  EXPECT_THAT(Eval(d[3]), Holds({-0.249491, 0.476056, -0.226566}));
}

TEST_P(AttentionTest, FullyMaskedRowGivesZerosAndZeroGradients) {
  const Var q = Input("q", {{1}, {2}}), k = Input("k", {{3}, {3}}), v = Input("v", {{10}, {20}});
  const Var mask = Input("mask", {{false, false}, {true, true}}, DType::kBool);
  const Var bias = Input("bias", {{-INFINITY}, {0}});
  for (const AttentionOptions& options : {AttentionOptions{.mask = mask}, {.bias = bias}}) {
    const Var y = Attention(q, k, v, options);
    const Vars d = Grad(Sum(y), {q, k, v});
    EXPECT_THAT(Eval(y), Holds({{0}, {15}}));
    EXPECT_THAT(Eval(d[0]), Holds({{0}, {0}}));
    EXPECT_THAT(Eval(d[1]), Holds({{-5}, {5}}));
    EXPECT_THAT(Eval(d[2]), Holds({{0.5}, {0.5}}));
    EXPECT_THAT(Eval(Grad(Sum(d[1] * v), {q})[0]), Holds({{0}, {25}}));
  }
}

TEST_P(AttentionTest, RowOfHugeNegativeBiasStaysNormalisedInBackward) {
  const Var zeros = Input("zeros", {{0}, {0}}), v = Input("v", {{10}, {20}});
  const Var y = Attention(zeros, zeros, v, {.bias = Input("bias", -1e9)});
  EXPECT_THAT(Eval(Grad(Sum(y), {v})[0]), Holds({{1}, {1}}));
}

TEST_P(AttentionTest, NanOrInfiniteScoreSpoilsItsRowAlone) {
  const Var q = Input("q", {{NAN}, {0}, {INFINITY}}), k = Input("k", {{1}, {2}});
  EXPECT_THAT(Eval(Attention(q, k, k)), Holds({{NAN}, {1.5}, {NAN}}));
}

TEST_P(AttentionTest, CausalQueriesCountFromTheFirstKey) {
  const Var q = Input("q", {{0}, {0}}), v = Input("v", {{2}, {4}, {100}});
  const Var y = Attention(q, v, v, {.is_causal = true});
  EXPECT_THAT(Eval(y), Holds({{2}, {3}}));
  EXPECT_THAT(Eval(Grad(Sum(y), {v})[0]), Holds({{1.5}, {0.5}, {0}}));
}

TEST_P(AttentionTest, NoKeysGiveZeros) {
  const Var q = Input("q", {{1}, {2}});
  const Var none = Input("none", Tensor(DType::kFloat32, {0, 1}), DType::kFloat32, Shape{-1, 1});
  const Var y = Attention(q, none, none, {.is_causal = true});
  EXPECT_THAT(Eval(y), Holds({{0}, {0}}));
  EXPECT_THAT(Eval(Grad(Sum(y), {q})[0]), Holds({{0}, {0}}));
}

TEST_P(AttentionTest, LayerMatchesPyTorch) {
  const Var x = Input("x", {{{1, 0, -1, 2}, {0.5, 1, 0, -1}}}, DType::kFloat64, Shape{-1, -1, 4});
  const Var y = MultiHeadAttention(x, 2, "a", {.is_causal = true});
  int pitch = 0;
  for (const char* name : {"a.query.w", "a.key.w", "a.value.w", "a.out.w"}) {
    std::vector<double> wave(16);
    ++pitch;
    for (int i = 0; i < 16; ++i) wave[i] = std::sin(i * pitch);
    scope_.Set(name, Tensor::FromVector(wave, {4, 4}));
  }
  EXPECT_THAT(Eval(y), Holds({{{-1.79613, 4.045618, -3.492654, 0.520285},
                               {-0.687681, 0.730214, -0.266918, -0.381275}}}));
  EXPECT_THAT(Eval(Grad(Sum(Square(y)), {x})[0]),
              Holds({{{13.397386, 43.002342, 57.979889, 55.883229},
                      {1.482285, 0.597794, 9.981463, 4.49642}}}));
}

TEST(MultiHeadAttention, AttendsToAMemoryOfAnotherLengthAndWidth) {
  const Program program;
  const Var x = program.Input("x", {-1, 3, 8}), memory = program.Input("memory", {-1, 5, 6});
  EXPECT_EQ(MultiHeadAttention(x, 2, "a", {.key = memory}).shape(), x.shape());
  EXPECT_EQ(program.var("a.value.w").shape(), (Shape{6, 8}));
}

TEST(MultiHeadAttention, RefusalNamesTheCallerAndLeavesNoParameters) {
  const Program program;
  const Var x = program.Input("x", {2, 3, 8}), mask = program.Input("mask", {4}, DType::kBool);
  EXPECT_ERROR(MultiHeadAttention(x, 3), "must divide the width");
  EXPECT_ERROR(MultiHeadAttention(x, 2, "", {.mask = mask}), "attention_test.cc");
  EXPECT_TRUE(program.parameters().empty());
}

// Several blocks, with threads that take whole heads (4), share one (1), or share keys (3 on 1).
TEST(AttentionKernels, MatchTheBodyWithoutBuildingTheScores) {
  for (const auto& [heads, key_heads] : {std::pair{4, 4}, {1, 1}, {3, 1}}) {
    const Program program;
    const auto draw = [&](const char* name, const Shape& shape) {
      return program.Parameter(name, shape, Init::Normal(0, 1));
    };
    const Var q = draw("q", {1, 131, heads, 8}), k = draw("k", {1, 600, key_heads, 8});
    const Var v = draw("v", {1, 600, key_heads, 5});
    const Var y = Attention(q, k, v,
                            {.mask = draw("mask", {131, 600}) > -1,
                             .bias = draw("bias", {heads, 1, 600}),
                             .is_causal = heads != 1,
                             .length_axis = -3});
    Vars all = Grad(y, {q, k, v}, {.grad_outputs = {draw("dy", y.shape())}});
    all.push_back(y);

    Executor fast(program, {}, {.threads = 2});
    const auto actual = fast.Run({}, all);
    const auto expected = Executor(program, {}, {.backend = Backend::kReference}).Run({}, all);
    for (size_t i = 0; i < all.size(); ++i) {
      EXPECT_EQ(testing::Mismatch(actual[i], expected[i]), "") << heads << " heads, result " << i;
    }
    EXPECT_THAT(fast.DescribeLastPlan(), HasSubstr("attention_grad"));
    EXPECT_THAT(fast.DescribeLastPlan(), Not(HasSubstr("gemm")));
  }
}

}  // namespace
}  // namespace opgrad
