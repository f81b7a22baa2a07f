// Expected values that are not closed forms come from PyTorch.

#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::HasSubstr;

class NormTest : public BackendTest {};
ON_BOTH_BACKENDS(NormTest);

TEST_P(NormTest, LayerNormMatchesPyTorch) {
  const Var x = Input("x", {{1, 2, 6}, {-3, 0, 1}}, DType::kFloat32, Shape{-1, -1});
  const Var scale = Input("scale", {1, -2, 0.5}), bias = Input("bias", {0.5, 0, 1});
  const Var y = functional::LayerNorm(x, scale, bias);
  const Vars d = Grad(Sum(Square(y)), {x, scale, bias});
  EXPECT_THAT(Eval(y), Holds({{-0.425819, 0.925819, 1.694364}, {-0.872811, -0.784463, 1.490289}}));
  EXPECT_THAT(Eval(d[0]),
              Holds({{0.740839, -0.926051, 0.185212}, {-0.222358, 0.889416, -0.667058}}));
  EXPECT_THAT(Eval(d[1]), Holds({3.18487, -1.472524, 7.628718}));
  EXPECT_THAT(Eval(d[2]), Holds({-2.597259, 0.282712, 6.369308}));
}

TEST_P(NormTest, RmsNormMatchesPyTorch) {
  const Var x = Input("x", {{1, 2, 6}, {-3, 0, 1}}), scale = Input("scale", {1, -2, 0.5});
  const Var y = functional::RmsNorm(x, scale);
  const Vars d = Grad(Sum(Square(y)), {x, scale});
  EXPECT_THAT(Eval(y), Holds({{0.270501, -1.082003, 0.811502}, {-1.643165, 0, 0.273861}}));
  EXPECT_THAT(Eval(d[0]), Holds({{0.05354, 0.985127, -0.337299}, {-0.135005, 0, -0.404997}}));
  EXPECT_THAT(Eval(d[1]), Holds({5.546325, -1.170731, 2.934144}));
}

TEST_P(NormTest, GroupNormMatchesPyTorch) {
  const Var x = Input("x", {{{1, 2}, {6, -3}, {0, 1}, {4, 4}}}, DType::kFloat32, Shape{-1, -1, -1});
  const Var scale = Input("scale", {1, -2, 0.5, 3});
  const Var y = functional::GroupNorm(x, 2, scale, Input("bias", {0.5, 0, 1, -1}));
  const Vars d = Grad(Sum(Square(y)), {x, scale});
  EXPECT_THAT(Eval(y), Holds({{{0.343826, 0.656174},
                               {-2.811126, 2.811126},
                               {0.369875, 0.649931},
                               {1.940584, 1.940584}}}));
  EXPECT_THAT(Eval(d[0]), Holds({{{0.445287, -0.132939},
                                  {-0.124047, -0.188301},
                                  {0.669051, -0.892091},
                                  {0.11152, 0.11152}}}));
  EXPECT_THAT(Eval(d[1]), Holds({0.097561, -15.804863, -1.842353, 7.608598}));
}

TEST_P(NormTest, InstanceNormMatchesPyTorch) {
  const Var scale = Input("scale", {2, -1});
  const Var y = functional::InstanceNorm(Input("x", {{{1, 2, 6}, {-3, 0, 1}}}), scale,
                                         Input("bias", {0.5, 1}));
  EXPECT_THAT(Eval(y), Holds({{{-1.351638, -0.425819, 3.277457}, {2.372811, 0.607768, 0.019421}}}));
  EXPECT_THAT(Eval(Grad(Sum(Square(y)), {scale})[0]), Holds({11.999974, -5.999979}));
}

TEST_P(NormTest, MeanThatDwarfsTheSpreadCostsNoAccuracy) {
  const Var x = Input("x", {1e7, 1e7 + 1, 1e7 + 1});  // float32 cannot hold their mean.
  const double half = std::sqrt(0.5);
  EXPECT_THAT(Eval(functional::LayerNorm(x, {}, {}, {.epsilon = 0})),
              Holds({-2 * half, half, half}));
}

TEST_P(NormTest, LongRowsAndLargeBatchesAreSummedAccurately) {
  const Var tenths = Input("tenths", Tensor::Full({1 << 20, 1}, 0.1)), bias = Input("bias", {0});
  const Var row = functional::RmsNorm(tenths, {}, {}, {.axis = 0, .epsilon = 0});
  EXPECT_THAT(Eval(Max(row)), Holds(1, 1e-6));
  const Var y = functional::LayerNorm(tenths, {}, bias);
  EXPECT_THAT(Eval(Grad(y, {bias}, {.grad_outputs = {tenths}})[0]), Holds({104857.6}, 1e-6));
}

TEST_P(NormTest, NanAndInfinityStayInTheirRows) {
  const Var x = Input("x", {{NAN, 1}, {1, 3}, {INFINITY, 1}});
  EXPECT_THAT(Eval(functional::LayerNorm(x)), Holds({{NAN, NAN}, {-1, 1}, {NAN, NAN}}));
}

TEST(NormLayers, MakeParametersOfTheNormalisedShape) {
  const Program program;
  const Var x = program.Input("x", {-1, 4, 5}, DType::kFloat64);
  LayerNorm(x, "layer", {.axis = 1});
  RmsNorm(x, "rms");
  GroupNorm(x, 2);
  EXPECT_EQ(program.var("layer.b").type(), (TensorType{DType::kFloat64, {4, 5}}));
  EXPECT_EQ(program.var("rms.scale").shape(), Shape{5});
  EXPECT_FALSE(program.Has("rms.b"));
  EXPECT_EQ(program.parameters("group_norm").at(0).shape(), Shape{4});
  EXPECT_ERROR(LayerNorm(x, "", {.axis = 0}), "needs a known size along axis 0");
  EXPECT_ERROR(GroupNorm(x, 3), "norm_test.cc");
  EXPECT_EQ(program.parameters().size(), 5);
}

TEST(NormLayers, GroupAndInstanceNormReachTheFusedKernels) {
  const Program program;
  const Var x = program.Parameter("x", {2, 4, 5}, Init::Normal(0, 1));
  for (const Var& y : {GroupNorm(x, 2), InstanceNorm(x)}) {
    Executor executor(program);
    executor.Run({}, Grad(Sum(Sin(y)), {x}));
    EXPECT_THAT(executor.DescribeLastPlan(), HasSubstr("layer_norm_grad"));
  }
}

// One of two ranks, whose partner adds nothing.
struct CountingRanks final : Communicator {
  int rank() const override { return 0; }
  int size() const override { return 2; }
  int threads() const override { return 0; }
  void Sum(const Tensor& values) override { sizes.push_back(values.count()); }
  Ticket StartSum(const Tensor& values) override { return Sum(values), 0; }
  void Finish(Ticket) override {}
  void Gather(const Tensor&, std::span<const int64_t>, const Tensor&) override {}
  void Broadcast(const Tensor&, int) override {}
  void Abandon(const std::string&) noexcept override {}

  std::vector<int64_t> sizes;  // Of its sums.
};

TEST_P(NormTest, ARankWithoutRowsJoinsEverySumOfABareBatchNorm) {
  const Var x = program_.Input("x", {-1, 3});
  const Var y = functional::BatchNorm(x, {}, {}, {}, {}, {.sync_stats = true}).y;
  const Var dx = Grad(Sum(Exp(y)), {x})[0];
  const auto sums_for = [&](int64_t rows) {
    CountingRanks ranks;
    const UseCommunicator chosen(ranks);
    MakeExecutor().Run({{x, Tensor::Full({rows, 3}, 1)}}, {dx});
    return ranks.sizes;
  };
  EXPECT_THAT(sums_for(2), ::testing::SizeIs(::testing::Gt(2)));
  EXPECT_EQ(sums_for(0), sums_for(2));
}

}  // namespace
}  // namespace opgrad
