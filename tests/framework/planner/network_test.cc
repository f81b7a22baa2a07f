// What the planner does around large kernels: epilogues, prepared weights and changes of layout.

#include <random>

#include "opgrad/opgrad.h"
#include "opgrad/tests/framework/planner/random_programs.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Tensor Uniform(const Shape& shape, uint64_t seed, double limit = 1) {
  return Init::Uniform(-limit, limit).Make({DType::kFloat64, shape}, {0, seed});
}

// Layers on [N, C, H, W] images, which train or not. Every op but pooling is smooth.
class RandomNetwork {
 public:
  explicit RandomNetwork(uint64_t seed) : random_(seed) {
    const Shape shape = {1 + Below(4), Channels(), 1 + Below(14), 1 + Below(14)};
    feeds = {{"x", Uniform(shape, random_())}};
    Var x = program.Input("x", shape, DType::kFloat64);
    fetches = {x};
    for (int count = 2 + Below(6); count > 0; --count) {
      x = AddLayer(x);
      if (Below(4) == 0) fetches.push_back(x);
    }
    const Var loss = Mean(Sin(x));
    fetches.push_back(Below(2) == 0 ? x : loss);
    if (Below(2) == 0) fetches[0] = Grad(loss, {fetches[0]})[0];
    if (Below(2) == 0 && !program.parameters().empty()) Minimize(loss, Sgd{.learning_rate = 0.1});
  }

  Program program;
  std::vector<Feed> feeds;
  Vars fetches;

 private:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  int64_t Channels() { return std::array{1, 3, 16, 19, 33}[Below(5)]; }

  Var Weight(const Shape& shape, double fan_in = 1) {
    const std::string name = StrCat("w", program.parameters().size());
    return program.Parameter(name, Uniform(shape, random_(), 1 / std::sqrt(fan_in)));
  }

  Var Convolve(const Var& x, int64_t channels, int64_t size, int64_t stride) {
    const Var w = Weight({channels, x.shape()[1], size, size}, x.shape()[1] * size);
    return functional::Conv2d(x, w, Weight({channels}),
                              {.stride = {stride}, .padding = {size / 2}});
  }

  Var AddLayer(const Var& x) {
    const Shape shape = x.shape();
    switch (Below(10)) {
      case 0:
        return Tanh(x + Convolve(Tanh(Convolve(x, 16, 3, 1)), shape[1], 3, 1));
      case 1:
      case 2: {
        const int64_t channels = Channels(), size = 1 + Below(3);
        return Tanh(Convolve(x, channels, size, 1 + Below(2)));
      }
      case 3:
        return functional::BatchNorm(x, Weight({shape[1]}), {}, {}, {}, {.epsilon = 0.1}).y;
      case 4:
        return AvgPool2d(x, {.kernel_size = {3}, .stride = {1 + Below(2)}, .padding = {1}});
      case 5:
        return MaxPool2d(x, {.kernel_size = {2}, .padding = {1}});
      case 6:
        return x * Sigmoid(GlobalAvgPool(x)) + Weight(shape.Slice(Below(4), 4));
      case 7: {
        const Var y = MatMul(x, Weight({shape[3], shape[3]}, shape[3]));
        return Below(2) == 0 ? Cos(y) * y : y - Mean(Tanh(y), {0, 2}, true);
      }
      case 8: {
        const Vars parts = Split(Concat({x, Sin(x), Cos(x)}, -1), 3, -1);
        return Attention(parts[0], parts[1], parts[2], {.length_axis = -2 - Below(2)});
      }
      default:
        return Transpose(x, {0, 1, 3, 2});
    }
  }

  std::mt19937_64 random_;
};

TEST(Planner, OptimisedPlansMatchTheReferenceOnRandomNetworks) {
  ExpectPlansMatchTheReference<RandomNetwork>(40);
}

TEST(Planner, FinishesAProductWithTheOpsThatFollow) {
  const Var x = Program().Input("x", {40, 30}), y = Tanh(Linear(x, 20));
  Executor executor(x.program());
  executor.Run({{x, Tensor::Full({40, 30}, 1)}}, {y});
  EXPECT_THAT(executor.DescribeLastPlan(),
              AllOf(HasSubstr("1 steps"), HasSubstr("gemm + add + tanh")));
}

TEST(Planner, KeepsAChainOfConvolutionsChannelsLast) {
  const Var x = Program().Input("x", {2, 1, 12, 12});
  const Var first = MaxPool2d(Relu(BatchNorm(Conv2d(x, 16, "", {.kernel_size = {3}}))), {{2}});
  Minimize(Mean(GlobalAvgPool(Relu(Conv2d(first, 32, "", {.kernel_size = {3}})))), Sgd{});
  Executor executor(x.program());
  executor.Run({{x, Tensor::Full({2, 1, 12, 12}, 1)}});
  EXPECT_THAT(executor.DescribeLastPlan(),
              AllOf(HasSubstr("[2, 10, 10, 16]"), Not(HasSubstr("transpose"))));
}

TEST(Planner, PacksAWeightOnceForAllItsProducts) {
  const Program program;
  const Var w = program.Parameter("w", {100, 100}, Init::Normal(0, 0.1));
  Var h = program.Parameter("h", {8, 100}, Init::Normal(0, 1));
  for (int step = 0; step < 4; ++step) h = Tanh(MatMul(h, w));
  Assign(w, w / 2);
  Executor executor(program);
  executor.Run({}, {h});
  const std::string plan = executor.DescribeLastPlan();
  EXPECT_EQ(plan.find("prepare"), plan.rfind("prepare")) << plan;
  EXPECT_THAT(executor.Run({}, {h})[0], Not(Holds(executor.Run({}, {h})[0])));
}

TEST(Planner, APreparedWeightFollowsEveryChangeOfItsState) {
  const Program program;
  const Var x = program.Input("x", {1, 16, 4, 4});
  const Var w = program.Parameter("w", {16, 16, 3, 3}, Init::Constant(1));
  const Var y = Mean(functional::Convolution(x, w));
  Assign(w, w + 1);
  const Scope scope;
  Executor predictor(program, scope), trainer(program, scope);
  const std::vector<Feed> feeds = {{x, Tensor::Full({1, 16, 4, 4}, 1)}};
  const auto predict = [&] { return predictor.Run(feeds, {y}, Updates({}))[0]; };
  EXPECT_THAT(predict(), Holds(144));
  EXPECT_THAT(predictor.DescribeLastPlan(), Not(HasSubstr("prepare")));
  trainer.Run({});
  EXPECT_THAT(predict(), Holds(2 * 144));
  EXPECT_THAT(predictor.Run(feeds, {y})[0], Holds(2 * 144));
  EXPECT_THAT(predict(), Holds(3 * 144));
  scope.Set("w", Tensor::Full({16, 16, 3, 3}, 5));
  EXPECT_THAT(predict(), Holds(5 * 144));
}

}  // namespace
}  // namespace opgrad
