#include "opgrad/framework/graph/graph.h"
#include "opgrad/operators/operators.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::ContainsRegex;
using ::testing::Not;

constexpr int64_t kRows = 5000, kWidth = 4, kTableBytes = kRows * kWidth * sizeof(float);

// The gradient of a table, given two lists of ids.
using GradientOf = std::function<Var(const Var& table, const Var& a, const Var& b)>;

Var Loss(const Var& table, const Var& ids) { return Sum(Sin(3 * Gather(table, ids))); }
Var ReadOnce(const Var& table, const Var& a, const Var&) {
  return Grad(Loss(table, a), {table})[0];
}

class SparseUpdateTest : public BackendTest {
 protected:
  struct Outcome {
    Scope::Values state;
    std::string plan;
  };

  static Outcome Train(const GradientOf& gradient_of, const Optimizer& optimizer,
                       const OptimizerOptions& options, bool dense) {
    const Program program;
    const Var table = program.Parameter("table", {kRows, kWidth}, Init::Normal(0, 1));
    const Var a = program.Input("a", {-1, 3}, DType::kInt64),
              b = program.Input("b", {2}, DType::kInt32);
    const Var gradient = gradient_of(table, a, b);
    ApplyGradients({table}, {dense ? Flip(Flip(gradient)) : gradient}, optimizer, options);
    // Each thread would add its scratch memory to the arena.
    Executor executor(program, {}, {.backend = GetParam(), .threads = 1});
    for (int step = 0; step < 3; ++step) {
      executor.Run({{"a", Tensor::Of({{7, 4999, 7}, {-1, 0, 7}}, DType::kInt64)},
                    {"b", Tensor::Of({7, step}, DType::kInt32)}});
    }
    return {executor.scope().GetAll(), executor.DescribeLastPlan()};
  }

  static int64_t ArenaBytes(const std::string& plan) {
    constexpr std::string_view kBefore = "arena of ";
    return std::stoll(plan.substr(plan.find(kBefore) + kBefore.size()));
  }

  static void ExpectSparse(const GradientOf& gradient_of, const OptimizerOptions& options = {}) {
    for (const Optimizer& optimizer : {Optimizer(Sgd{0.1}), Optimizer(Adagrad{0.1})}) {
      const Outcome sparse = Train(gradient_of, optimizer, options, false);
      const Outcome dense = Train(gradient_of, optimizer, options, true);
      for (const auto& [name, value] : dense.state)
        EXPECT_THAT(sparse.state.at(name), Holds(value)) << name;
      if (GetParam() == Backend::kReference) continue;
      EXPECT_LT(ArenaBytes(sparse.plan), kTableBytes / 2) << sparse.plan;
      EXPECT_GE(ArenaBytes(dense.plan), kTableBytes);
      EXPECT_THAT(sparse.plan, Not(ContainsRegex("to the state (table|[^\n]*squares)")));
    }
  }
};
ON_BOTH_BACKENDS(SparseUpdateTest);

TEST_P(SparseUpdateTest, TouchesOnlyTheRowsThatWereRead) { ExpectSparse(ReadOnce); }

TEST_P(SparseUpdateTest, StaysSparseWhenClipped) {
  ExpectSparse(ReadOnce, {.max_gradient_norm = 0.5});
}

TEST_P(SparseUpdateTest, StaysSparseWhenTheTableIsReadTwice) {
  ExpectSparse(
      [](Var table, Var a, Var b) {
        return Grad(Loss(table, a) * Sum(functional::Embedding(b, table, 1)), {table})[0];
      },
      {.max_gradient_norm = 2});
}

TEST_P(SparseUpdateTest, StaysSparseThroughSumsAndScaling) {
  ExpectSparse([](Var table, Var a, Var b) {
    const Var first = ReadOnce(table, a, b), second = ReadOnce(table, b, a);
    return (0.5 * first - (-second + first * Loss(table, b))) / a.size(0) + ZerosLike(table);
  });
}

TEST_P(SparseUpdateTest, StaysSparseThroughACast) {
  ExpectSparse([](Var table, Var a, Var) {
    return Cast(Cast(ReadOnce(table, a, {}), DType::kFloat64) / 3, DType::kFloat32);
  });
}

TEST_P(SparseUpdateTest, OtherGradientsAreLeftDense) {
  const Var table = program_.Parameter("table", {3, 3}, Init::Constant(1));
  const Var ids = Input("ids", {0, 2}, DType::kInt64), sparse = ReadOnce(table, ids, {});
  Var doubled = sparse;
  for (int i = 0; i < 40; ++i) doubled = doubled + doubled;
  for (const Var& gradient :
       {sparse + table, sparse + 1, sparse * table, 1 / sparse, Square(sparse), doubled,
        Grad(Sum(Gather(table, ids, 1)), {table})[0]}) {
    const size_t ops = program_.graph().ops.size();
    EXPECT_FALSE(FindSparseRows(gradient).has_value());
    EXPECT_EQ(program_.graph().ops.size(), ops);
  }
}

TEST_P(SparseUpdateTest, WeightDecayReachesEveryRow) {
  const Var rows =
      Embedding(Input("ids", {0}, DType::kInt64), 2, 1, "e", {.init = Init::Constant(1)});
  Minimize(Sum(rows), Sgd{.learning_rate = 0.25, .weight_decay = 1});
  MakeExecutor().Run(feeds_);
  EXPECT_THAT(scope_.Get("e.w").Reshaped({2}), Holds({0.5, 0.75}));
}

TEST_P(SparseUpdateTest, BadIdChangesNothingAndNoIdsAreFine) {
  const Var table = program_.Parameter("table", Tensor::Of({1, 2}));
  const Var ids = program_.Input("ids", {-1}, DType::kInt64);
  // No gather reads the ids here, so only the update can refuse them.
  ApplyGradients({table}, {ScatterAdd(ZerosLike(table), ids, Cast(ids, table.dtype()))},
                 Adagrad{.learning_rate = 1, .epsilon = 0});
  Executor executor = MakeExecutor();
  EXPECT_ERROR(executor.Run({{ids, Tensor::Of({1, 2}, DType::kInt64)}}), "index 2 is out of range");
  executor.Run({{ids, Tensor(DType::kInt64, {0})}});
  EXPECT_THAT(scope_.Get("table"), Holds({1, 2}));
  executor.Run({{ids, Tensor::Of({1, 1}, DType::kInt64)}});
  EXPECT_THAT(scope_.Get("table"), Holds({1, 1}));
  EXPECT_THAT(scope_.Get("optimizer_0.table.squares"), Holds({0, 4}));
}

TEST_P(SparseUpdateTest, PaddingGivesZerosAndIsNotTrained) {
  const Var rows = Embedding(Input("ids", {2, 0}, DType::kInt32), 3, 1, "e",
                             {.padding_idx = -1, .init = Init::Constant(1)});
  EXPECT_THAT(Eval(Flatten(rows)), Holds({0, 1}));
  Minimize(Sum(rows), Sgd{1});
  MakeExecutor().Run(feeds_);
  EXPECT_THAT(scope_.Get("e.w").Reshaped({3}), Holds({0, 1, 1}));
}

class DataNormLayerTest : public BackendTest {};
ON_BOTH_BACKENDS(DataNormLayerTest);

TEST_P(DataNormLayerTest, LearnsFromCountedGroupsInFloat64AndNotInInference) {
  const Var x =
      Input("x", {{0.0, 9.0, 0.0, 1.0}, {5.0, 6.0, 0.0, 2.0}}, DType::kFloat32, Shape{-1, 4});
  const Var y = DataNorm(x, "dn", {.enable_scale_and_shift = true, .slot_dim = 2});
  Executor(program_.ForInference(), scope_, {.backend = GetParam()}).Run(feeds_, {y});
  EXPECT_THAT(MakeExecutor().Run(feeds_, {y}, Updates({"statistics"}))[0],
              Holds({{0, 0, 0, 0}, {5, 6, 0, 0}}));
  EXPECT_THAT(scope_.Get("dn.batch_size"), Holds({10000.999, 10000.999, 1e4, 1e4}, 1e-13));
  EXPECT_THAT(scope_.Get("dn.batch_sum"), Holds({5, 6, 0, 0}));
  EXPECT_THAT(scope_.Get("dn.batch_square_sum"), Holds({10024.9991, 10035.9991, 1e4, 1e4}, 1e-13));
  EXPECT_EQ(program_.parameters().size(), 2);
}

}  // namespace
}  // namespace opgrad
