#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

Tensor Random(const Shape& shape, uint64_t seed) {
  return Init::Normal(0, 1).Make({DType::kFloat64, shape}, RandomKey{0, seed});
}

class Training : public BackendTest {
 protected:
  Var Batch(const std::string& name, int64_t width) {
    return program_.Input(name, {-1, width}, DType::kFloat64);
  }

  static Var Network(const Var& x, const std::string& name) {
    return Linear(Tanh(Linear(x, 5, name + ".hidden")), 1, name + ".out");
  }

  // The names under `prefix` whose values differ from `before`.
  std::vector<std::string> Changed(const Scope::Values& before, const std::string& prefix) const {
    std::vector<std::string> changed;
    for (const auto& [name, value] : scope_.GetAll(prefix)) {
      if (!Identical(value, before.at(name))) changed.push_back(name);
    }
    return changed;
  }
};
ON_BOTH_BACKENDS(Training);

TEST_P(Training, ASharedWeightGetsTheGradientOfBothUses) {
  const Var x = Input("x", {{3}});
  const Var y = Linear(Linear(x, 1, "tied", {.bias = false}), 1, "tied", {.bias = false});
  ASSERT_EQ(program_.parameters().size(), 1);
  Minimize(Sum(y), Sgd{.learning_rate = 0.1});
  scope_.Set("tied.w", Tensor::Of({{2}}));
  EXPECT_THAT(MakeExecutor().Run(feeds_, {y})[0], Holds({{12}}));
  EXPECT_THAT(scope_.Get("tied.w"), Holds({{2 - 0.1 * 2 * 2 * 3}}));
}

TEST_P(Training, EveryGradientUsesTheWeightsFromBeforeTheStep) {
  const Var a = program_.Parameter("a", Tensor::Of(2)), b = program_.Parameter("b", Tensor::Of(5));
  Minimize(a * b, Sgd{.learning_rate = 1});
  MakeExecutor().Run({});
  EXPECT_THAT(scope_.Get("a"), Holds(2 - 5));
  EXPECT_THAT(scope_.Get("b"), Holds(5 - 2));
}

TEST_P(Training, TwoOptimizersStepAtTheirOwnRates) {
  // With a constant gradient, each step of Adam moves by the rate if its own count is right.
  const Var g = program_.Parameter("generator.w", Tensor::Of(0));
  const Var d = program_.Parameter("critic.w", Tensor::Of(0));
  const Var score = 3 * g + 7 * d;
  const std::string generator = Minimize(-score, Adam{.learning_rate = 0.1}, {.parameters = {g}});
  const std::string critic = Minimize(score, Adam{.learning_rate = 0.01}, {.parameters = {d}});
  Executor executor = MakeExecutor();
  for (int round = 0; round < 4; ++round) {
    for (int step = 0; step < 5; ++step) executor.Run({}, {}, Updates({critic}));
    executor.Run({}, {}, Updates({generator}));
  }
  EXPECT_THAT(scope_.Get("generator.w"), Holds(4 * 0.1));
  EXPECT_THAT(scope_.Get("critic.w"), Holds(20 * -0.01));
  EXPECT_EQ(executor.plans_made(), 2);
}

TEST_P(Training, EachSideOfAGanChangesOnlyItsOwnWeights) {
  const Var fake = Network(Batch("noise", 2), "g");
  const Var fake_score = Network(fake, "d"), real_score = Network(Batch("real", 1), "d");
  const std::string critic = Minimize(Mean(Softplus(fake_score)) + Mean(Softplus(-real_score)),
                                      Adam{}, {.parameters = program_.parameters("d.")});
  const std::string generator =
      Minimize(Mean(Softplus(-fake_score)), Momentum{}, {.parameters = program_.parameters("g.")});
  Executor executor = MakeExecutor();
  Scope::Values before = scope_.GetAll();
  executor.Run({{"noise", Random({8, 2}, 1)}, {"real", Random({6, 1}, 2)}}, {}, Updates({critic}));
  EXPECT_EQ(Changed(before, "d.").size(), 4);
  EXPECT_EQ(Changed(before, "g.").size(), 0);
  before = scope_.GetAll();
  executor.Run({{"noise", Random({8, 2}, 1)}}, {}, Updates({generator}));
  EXPECT_EQ(Changed(before, "d.").size(), 0);
  EXPECT_EQ(Changed(before, "g.").size(), 4);
}

TEST_P(Training, ATargetNetworkFollowsOnlyWhenCopied) {
  const Var x = Batch("x", 2), online = Network(x, "online"), target = Network(x, "target");
  const std::string learn = Minimize(Mean(Square(online - StopGradient(target + 1))), Sgd{0.1});
  const Vars from = program_.parameters("online."), to = program_.parameters("target.");
  for (size_t i = 0; i < from.size(); ++i) Assign(to[i], from[i], "sync");
  const std::vector<Feed> feeds = {{x, Random({4, 2}, 1)}};
  Executor executor = MakeExecutor();
  const auto agree = [&] {
    const std::vector<Tensor> both = executor.Run(feeds, {online, target}, Updates({}));
    return Identical(both[0], both[1]);
  };

  const Scope::Values before = scope_.GetAll();
  executor.Run(feeds, {}, Updates({learn}));
  EXPECT_EQ(Changed(before, "target.").size(), 0);
  EXPECT_FALSE(agree());
  executor.Run({}, {}, Updates({"sync"}));
  EXPECT_TRUE(agree());
  executor.Run(feeds, {}, Updates({learn}));
  EXPECT_FALSE(agree());
  scope_.Copy("online.", "target.");
  EXPECT_TRUE(agree());
}

TEST_P(Training, FourAccumulatedMicroBatchesEqualOneWholeBatch) {
  const Var loss = Mean(Square(Network(Batch("x", 3), "net") - Batch("y", 1)));
  const Program whole = program_.Clone();
  Minimize(whole.var(loss.name()), Adam{});

  const Vars parameters = program_.parameters(), gradients = Grad(loss, parameters);
  Vars means;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Var sum =
        program_.State("sum." + parameters[i].name(), parameters[i].shape(), {}, loss.dtype());
    Assign(sum, sum + gradients[i], "accumulate");
    Assign(sum, ZerosLike(sum), "step");
    means.push_back(sum / 4);
  }
  ApplyGradients(parameters, means, Adam{}, {.name = "step"});

  Executor in_parts = MakeExecutor(), at_once(whole);
  for (uint64_t step = 0; step < 3; ++step) {
    const Tensor x = Random({8, 3}, step), y = Random({8, 1}, step + 10);
    at_once.Run({{"x", x}, {"y", y}});
    for (int64_t row = 0; row < 8; row += 2) {
      in_parts.Run({{"x", x.Rows(row, row + 2)}, {"y", y.Rows(row, row + 2)}}, {},
                   Updates({"accumulate"}));
    }
    in_parts.Run({}, {}, Updates({"step"}));
  }
  for (const Var& parameter : parameters) {
    EXPECT_THAT(scope_.Get(parameter.name()), Holds(at_once.scope().Get(parameter.name()), 1e-12));
  }
}

TEST_P(Training, ALabelOutOfRangeLeavesTheStateAlone) {
  const Var label = program_.Input("label", {-1}, DType::kInt64);
  Minimize(CrossEntropy(Linear(Batch("x", 2), 3), label), Adam{});
  Executor executor = MakeExecutor();
  const Scope::Values before = scope_.GetAll();
  EXPECT_ERROR(executor.Run({{"x", Random({2, 2}, 1)}, {label, Tensor::Of({0, 3}, DType::kInt64)}}),
               "made at training_test.cc");
  EXPECT_EQ(Changed(before, "").size(), 0);
  executor.Run({{"x", Random({2, 2}, 1)}, {label, Tensor::Of({0, 2}, DType::kInt64)}});
  EXPECT_EQ(Changed(before, "").size(), before.size());
}

}  // namespace
}  // namespace opgrad
