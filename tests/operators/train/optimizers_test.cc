#include "opgrad/operators/train/optimizers.h"

#include <limits>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/train/conv_layers.h"
#include "opgrad/operators/train/linear_layers.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class OptimizerTest : public BackendTest {
 protected:
  // The weights after 100 steps on sum(sin(w x + b)) + 0.1 sum(w^2). The expected values are those
  // of torch.optim in float64.
  static void ExpectAfter100Steps(const Optimizer& optimizer, const Literal& expected,
                                  const OptimizerOptions& options = {}) {
    for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
      const Program program;
      const Var w = program.Parameter("w", Tensor::Of({1.0, -2.0, 0.5}, dtype));
      const Var b = program.Parameter("b", Tensor::Of(0.25, dtype));
      const Var x = program.Constant({0.5, 1.5, -3.0}, dtype);
      Minimize(Sum(Sin(w * x + b)) + 0.1 * Sum(w * w), optimizer, options);
      Executor executor(program, {}, {.backend = GetParam()});
      for (int step = 0; step < 100; ++step) executor.Run({});
      EXPECT_THAT(executor.scope().Get("w"),
                  Holds(expected, dtype == DType::kFloat32 ? 1e-5 : 1e-10));
      EXPECT_EQ(executor.plans_made(), 1);
    }
  }

  Var Scalar(const std::string& name, double value = 0) const {
    return program_.Parameter(name, Tensor::Of(value));
  }

  // With a gradient of -1, each step of Sgd adds its rate.
  Tensor FirstRates(const LearningRate& rate, int count) {
    Minimize(-Scalar("w"), Sgd{rate});
    Executor executor = MakeExecutor();
    std::vector<double> rates;
    while (rates.size() < count) {
      scope_.Set("w", Tensor::Of(0));
      executor.Run({});
      rates.push_back(scope_.Get("w").item());
    }
    return Tensor::FromVector(rates, {count});
  }
};
ON_BOTH_BACKENDS(OptimizerTest);

TEST_P(OptimizerTest, SgdFollowsPyTorch) {
  ExpectAfter100Steps(Sgd{0.01}, {0.416811516517, -1.05085182698, 0.468009578011});
  ExpectAfter100Steps(Sgd{.learning_rate = 0.01, .weight_decay = 0.1},
                      {0.350085488495, -0.978113789952, 0.443166284067});
}

TEST_P(OptimizerTest, MomentumFollowsPyTorch) {
  ExpectAfter100Steps(Momentum{}, {0.475573013831, -1.07953340165, 0.501816752585});
  ExpectAfter100Steps(Momentum{.momentum = 0.8, .nesterov = true, .weight_decay = 0.1},
                      {0.681155110744, -1.32063244289, 0.555417786181});
}

TEST_P(OptimizerTest, AdagradFollowsPyTorch) {
  ExpectAfter100Steps(Adagrad{}, {0.813867825417, -1.81816891432, 0.577045916115});
  ExpectAfter100Steps(
      Adagrad{.learning_rate = 0.1, .initial_squares = 0.5, .epsilon = 0.01, .weight_decay = 0.1},
      {-0.318893097114, -0.540416106291, 0.186881591609});
}

TEST_P(OptimizerTest, RMSPropFollowsPyTorch) {
  ExpectAfter100Steps(RMSProp{}, {-0.40574417098, -0.41072979027, 0.13891860601});
}

TEST_P(OptimizerTest, AdamFollowsPyTorch) {
  ExpectAfter100Steps(Adam{}, {0.899624814944, -1.90078234115, 0.568851515493});
  ExpectAfter100Steps(
      Adam{.learning_rate = 0.01, .beta1 = 0.5, .beta2 = 0.9, .epsilon = 0.01, .weight_decay = 0.1},
      {0.043518950608, -1.03689643735, 0.291717854669});
  ExpectAfter100Steps(AdamW{0.01}, {0.0184266876636, -1.06026256494, 0.295032463145});
}

TEST_P(OptimizerTest, ClippingFollowsPyTorch) {
  ExpectAfter100Steps(Sgd{0.05}, {-0.175637846057, -0.439421175518, 0.188923967916},
                      {.max_gradient_norm = 0.5});
}

TEST_P(OptimizerTest, SchedulesFollowPyTorch) {
  ExpectAfter100Steps(Sgd{StepDecay(0.02, 30, 0.5)},
                      {0.373788854915, -1.01113876681, 0.450752651428});
  ExpectAfter100Steps(Sgd{ExponentialDecay(0.02, 0.98)},
                      {0.495244427677, -1.12420758132, 0.498340500037});
  ExpectAfter100Steps(Sgd{CosineDecay(0.02, 100, 0.001)},
                      {0.382663948161, -1.01920389505, 0.454410350693});
}

TEST_P(OptimizerTest, WarmUpLeadsIntoAnotherSchedule) {
  EXPECT_THAT(FirstRates(WarmUp(2, CosineDecay(8, 2, 2)), 6), Holds({4, 8, 8, 5, 2, 2}));
}

TEST_P(OptimizerTest, TakesTheUsersSchedule) {
  EXPECT_THAT(FirstRates([](Var step) { return 6 / (step + 1); }, 3), Holds({6, 3, 2}));
}

TEST_P(OptimizerTest, RateMayBeFedOrKeptAsState) {
  Minimize(-Scalar("a"), Sgd{program_.Input("fed", {})});
  Minimize(-Scalar("b"), Sgd{program_.State("kept", {}, {}, DType::kFloat64)});
  Executor executor = MakeExecutor();
  for (double rate : {1, 10}) {
    scope_.Set("kept", Tensor::Of(2 * rate, DType::kFloat64));
    executor.Run({{"fed", Tensor::Of(rate)}});
  }
  EXPECT_THAT(scope_.Get("a"), Holds(11));
  EXPECT_THAT(scope_.Get("b"), Holds(22));
  EXPECT_EQ(executor.plans_made(), 1);
}

TEST_P(OptimizerTest, TakesTheUsersOptimizer) {
  Minimize(3 * Scalar("w"), [](const ParameterUpdate& u) {
    const Var total = u.Moment("total"), next = total + u.gradient();
    u.Set(total, next);
    u.Set(u.parameter(), u.parameter() - u.Rate(0.5) * next);
  });
  Executor executor = MakeExecutor();
  executor.Run({});
  executor.Run({});
  EXPECT_THAT(scope_.Get("w"), Holds(-4.5));
  EXPECT_THAT(scope_.Get("optimizer_0.w.total"), Holds(6));
}

TEST_P(OptimizerTest, TrainsOnlyWhatTheLossDependsOnOrIsListed) {
  const Var a = Scalar("a", 1), b = Scalar("b", 1);
  Scalar("unused", 1);
  const std::string both = Minimize(a * b, Sgd{.learning_rate = 0.25, .weight_decay = 1});
  const std::string one = Minimize(a * b, Sgd{1}, {.parameters = Vars{b}});
  Executor executor = MakeExecutor();
  executor.Run({}, {}, Updates({both}));
  executor.Run({}, {}, Updates({one}));
  EXPECT_THAT(scope_.Get("a"), Holds(0.5));
  EXPECT_THAT(scope_.Get("b"), Holds(0));
  EXPECT_THAT(scope_.Get("unused"), Holds(1));
}

TEST_P(OptimizerTest, ParametersThatAreEachOthersGradientUseOldValues) {
  const Var a = Scalar("a", 2), b = Scalar("b", 8);
  ApplyGradients({a, b}, {b, a}, Sgd{0.5});
  MakeExecutor().Run({});
  EXPECT_THAT(scope_.Get("a"), Holds(-2));
  EXPECT_THAT(scope_.Get("b"), Holds(7));
}

TEST_P(OptimizerTest, UnnamedOptimizersOfTwoProgramsKeepTheirOwnCounts) {
  const Program other;
  Minimize(Scalar("a"), Adam{1});
  Minimize(other.Parameter("b", Tensor::Of(0)), Adam{1});
  Executor first = MakeExecutor();
  for (int step = 0; step < 3; ++step) first.Run({});
  Executor(other, scope_, {.backend = GetParam()}).Run({});
  EXPECT_THAT(scope_.Get("optimizer_0.a.step"), Holds(3));
  EXPECT_THAT(scope_.Get("optimizer_0.b.step"), Holds(1));
  EXPECT_THAT(scope_.Get("b"), Holds(-1));
}

TEST_P(OptimizerTest, FreshNameAvoidsTheMomentsThatAnInferenceCopyKeeps) {
  const std::string first = Minimize(Square(Scalar("w")).Named("loss"), Adam{});
  EXPECT_NE(Minimize(program_.ForInference().var("loss"), Adam{}), first);
}

TEST_P(OptimizerTest, RefusalLeavesTheProgramUnchanged) {
  const Var w = Scalar("w"), x = program_.Input("x", {2}), loss = w * w, vector = w * x;
  const Var constant = Sum(x);
  Minimize(loss, Sgd{}, {.name = "taken"});
  const size_t ops = program_.graph().ops.size();
  EXPECT_ERROR(Minimize(loss, Adam{.beta2 = 1}), "beta2");
  EXPECT_ERROR(Minimize(loss, Adam{-1}), "learning rate is -1");
  EXPECT_ERROR(Minimize(loss, Adam{x}), "float scalar");
  EXPECT_ERROR(Minimize(loss, Adam{}, {.name = "taken"}), "already replaces \"w\"");
  EXPECT_ERROR(Minimize(loss, Adam{}, {.max_gradient_norm = 0}), "above 0");
  EXPECT_ERROR(Minimize(loss, Optimizer()), "optimizers_test.cc");
  EXPECT_ERROR(Minimize(vector, Adam{}), "not a scalar");
  EXPECT_ERROR(Minimize(constant, Adam{}), "nothing to train");
  EXPECT_ERROR(Minimize(constant, Adam{}, {.parameters = Vars{x}}), "not a parameter");
  EXPECT_ERROR(ApplyGradients({w, w}, {w, w}, Adam{}), "listed twice");
  EXPECT_ERROR(ApplyGradients({w}, {x}, Adam{}), "its gradient \"x\"");
  EXPECT_ERROR(ApplyGradients({w}, {}, Adam{}), "1 parameters and 0 gradients");
  EXPECT_EQ(program_.graph().ops.size(), ops);
  EXPECT_THAT(program_.update_names(), ElementsAre("taken"));
  EXPECT_FALSE(program_.Has("optimizer_0.w.mean"));
}

TEST_P(OptimizerTest, LinearMapsTheLastAxis) {
  const Var x = Input("x", {{{1, 2}}, {{3, 4}}}, DType::kFloat64, Shape{-1, 1, 2});
  const Var y = Linear(x, 1, "fc");
  scope_.Set("fc.w", Tensor::Of({{10.0}, {1.0}}, DType::kFloat64).Reshaped({2, 1}));
  scope_.Set("fc.b", Tensor::Full({1}, 0.5, DType::kFloat64));
  EXPECT_THAT(Eval(y).ToVector(), ElementsAre(12.5, 34.5));
  EXPECT_EQ(Linear(x, 5, "", {.bias = false}).shape(), Shape({-1, 1, 5}));
  EXPECT_EQ(program_.parameters("linear").size(), 1);
  EXPECT_ERROR(Linear(program_.Input("open", {2, -1}), 3), "needs a known size along axis -1");
  Linear(x, 5);
  EXPECT_TRUE(program_.Has("linear_1.w")) << "The refused layer has used up a name.";
}

TEST(Layer, ThatFailsAfterItsFirstParameterLeavesItsNameToTheNext) {
  const Program program;
  const Var x = program.Input("x", {1, 1, 4});
  EXPECT_ERROR(Conv1d(x, 2, "", {.kernel_size = {3}, .stride = {0}}), "stride");
  Conv1d(x, 2, "", {.kernel_size = {3}});
  EXPECT_TRUE(program.Has("conv_0.w"));
}

TEST(OptimizerPlanTest, UpdatesParametersAndMomentsInPlace) {
  for (const Optimizer& optimizer :
       std::vector<Optimizer>{Sgd{}, Momentum{}, Adagrad{}, RMSProp{}, Adam{}, AdamW{}}) {
    const Program program;
    const Var w = program.Parameter("w", {100000}, Init::Constant(1));
    ApplyGradients({w}, {program.Input("g", w.shape())}, optimizer);
    Executor executor(program);
    executor.Run({{"g", Tensor::Full(w.shape(), 1)}});
    const std::string plan = executor.DescribeLastPlan();
    EXPECT_THAT(plan, HasSubstr(", in place"));
    for (const char* state : {"w\n", ".mean", ".squares", ".velocity"}) {
      EXPECT_THAT(plan + "\n", Not(::testing::ContainsRegex(StrCat("to the state [^\n]*", state))));
    }
  }
}

#ifdef __x86_64__
TEST(OptimizerPlanTest, MomentsDecayToZeroAndTheHostKeepsItsSubnormals) {
  const Program program;
  const Var w = program.Parameter("w", Tensor::Of(1));
  ApplyGradients({w}, {program.Input("g", {})}, Adam{}, {.name = "adam"});
  Executor executor(program);
  for (int step = 0; step < 1000; ++step) executor.Run({{"g", Tensor::Of(step == 0 ? 1 : 0)}});
  EXPECT_EQ(executor.scope().Get("adam.w.mean").item(), 0);
  const volatile float smallest = std::numeric_limits<float>::min();
  EXPECT_GT(smallest / 2, 0);
}
#endif

}  // namespace
}  // namespace opgrad
