#include <cstring>
#include <random>

#include "opgrad/framework/graph/op.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/framework/planner/random_programs.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Elementwise, but with a shape rule that goes by axis.
OPGRAD_REGISTER_OP(stretch_last)
    .Input("X")
    .Output("Out")
    .RequiredAttr("size", AttrType::kInt, "Of the result's last axis.")
    .Shape([](const OpInfo& op) {
      std::vector<int64_t> sizes = op.shape("X").vector();
      OPGRAD_REQUIRE(sizes.back() == 1 || sizes.back() == op.Int("size"), "it does not stretch.");
      sizes.back() = op.Int("size");
      return Shape(sizes);
    })
    .ElementwiseLoop(DType::kFloat32, [](const OpInfo&) -> Loop {
      return [](const void* const* inputs, void* output, int64_t count) {
        std::memcpy(output, inputs[0], count * sizeof(float));
      };
    });

OPGRAD_REGISTER_OP(last_size_seen)
    .Doc("The last size of X, as a loop sees it.")
    .Input("X")
    .Output("Out")
    .NotDifferentiable()
    .ElementwiseLoop(DType::kFloat32, [](const OpInfo& op) -> Loop {
      return [size = op.shape("X")[-1]](const void* const*, void* output, int64_t count) {
        std::fill_n(static_cast<float*>(output), count, size);
      };
    });

// A program of broadcasts, views, reductions, products, shared values, gradients and updates. Every
// op is smooth and bounded, so that rounding stays small.
class RandomProgram {
 public:
  explicit RandomProgram(uint64_t seed) : random_(seed) {
    constexpr int64_t kSizes[] = {1, 2, 3, 7, 33, 70};
    for (int64_t& size : sizes_) size = kSizes[Below(std::size(kSizes))];
    Vars leaves;
    for (int i = 0; i < 5; ++i) leaves.push_back(AddLeaf(i));
    pool_ = leaves;
    for (int count = 4 + Below(20); count > 0; --count) pool_.push_back(AddOp());
    for (int order = Below(3); order > 0; --order) {
      const Var loss = Mean(pool_.back()) + Mean(Any());
      for (const Var& gradient : Grad(loss, leaves)) pool_.push_back(gradient);
    }
    for (const Var& state : program.parameters()) {
      if (Below(2) == 0)
        Assign(state, Below(2) == 0 ? state * 0.5 + Mean(Any())
                                    : SumToLike(Any() * Full(), state) / Full().count());
    }
    fetches = {pool_.back(), Any(), Any()};
  }

  Program program;
  std::vector<Feed> feeds;
  Vars fetches;

 private:
  int Below(size_t limit) { return static_cast<int>(random_() % limit); }
  Var Any() { return pool_[pool_.size() - 1 - std::min(Below(pool_.size()), Below(pool_.size()))]; }
  Var Full() { return FillConstant(program, ToSizes(sizes_), 1, DType::kFloat64); }

  // Every value's shape broadcasts to `sizes_`.
  Var AddLeaf(int index) {
    Shape shape, declared;
    for (int axis = Below(6) % 4; axis < 3; ++axis) {
      shape.push_back(Below(4) == 0 ? 1 : sizes_[axis]);
      declared.push_back(Below(2) == 0 ? kUnknown : shape[-1]);
    }
    const Tensor values = Init::Uniform(-1, 1).Make({DType::kFloat64, shape}, {0, random_()});
    const std::string name = StrCat("leaf", index);
    if (Below(2) == 0) return program.Parameter(name, values);
    feeds.push_back({name, values});
    return program.Input(name, declared, DType::kFloat64);
  }

  Var AddOp() {
    const Var x = Any(), y = Any();
    const int axis = x.rank() == 0 ? 0 : Below(x.rank());
    switch (Below(x.rank() == 0 ? 7 : 17)) {
      case 0:
        return (x + y) / 2;
      case 1:
        return Tanh(x) * Sin(y);
      case 2:
        return x / (1 + Square(y));
      case 3:
        return 1 * x - 0;
      case 4:
        return Where(pool_[Below(5)] > 0, x, -y);
      case 5:
        return Reshape(Cos(Reshape(x, {-1})), x.sizes());
      case 6:
        return ZerosLike(y) + StopGradient(x) * 0.5;
      case 7:
        return Mean(x, axis, true);
      case 8:
        return Mean(x, 0);
      case 9:
        return Flip(x, axis);
      case 10:
        return Transpose(Tanh(Transpose(x)));
      case 11:
        return Softmax(x, axis);
      case 12:
        return Slice(x, {axis}, {-1}, {kEnd});
      case 13: {
        const Vars halves = Split(Concat({x, Sin(x)}, axis), 2, axis);
        return halves[0] * halves[1];
      }
      case 14:
        return Reshape(Slice(Stack({Cos(x), x}, axis), {axis}, {1}, {2}), x.sizes());
      case 15:
        return Reshape(Transpose(Reshape(Transpose(x), {x.size(-1), -1})), x.sizes());
      default: {
        const Var rows = Reshape(x, {-1, x.size(-1)});
        return Tanh(MatMul(x, Gemm(rows, rows, true, false) / x.count()) + Mean(y));
      }
    }
  }

  std::mt19937_64 random_;
  std::vector<int64_t> sizes_ = {0, 0, 0};
  Vars pool_;
};

TEST(Planner, OptimisedPlansMatchTheReferenceOnRandomPrograms) {
  ExpectPlansMatchTheReference<RandomProgram>(60);
}

std::string PlanFor(const Var& x, const Var& result) {
  Executor executor(x.program());
  executor.Run({{x, Tensor::Full({1000, 100}, 1)}}, {result});
  return executor.DescribeLastPlan();
}

TEST(Planner, FusesAChainAndMergesEqualOps) {
  const Var x = Program().Input("x", {-1, 100});
  EXPECT_THAT(PlanFor(x, Exp(x / x.size(0)) + Exp(x / x.size(0))),
              ::testing::AllOf(HasSubstr("1 steps"), HasSubstr(": divide + exp + add ->")));
}

TEST(Planner, ComputesNothingForAShape) {
  const Var x = Program().Input("x", {-1, 100});
  EXPECT_THAT(PlanFor(x, FillConstantBatchSizeLike(Exp(x), {-1, 7})), Not(HasSubstr("exp")));
}

TEST(Planner, EndsAChainInItsSums) {
  const Var x = Program().Input("x", {-1, 100}), y = Exp(x);
  const std::string plan = PlanFor(x, Sum(y, 0) + Sum(y * x));
  EXPECT_THAT(plan, HasSubstr(": exp + "));
  EXPECT_THAT(plan, Not(HasSubstr("[1000, 100]")));
}

TEST(Planner, FusedSumsOfMillionsOfFloatsStayAccurate) {
  const Var x = Program().Input("x", {-1, 3}), y = x + 1000;
  const auto sums =
      Executor(x.program()).Run({{x, Tensor::Full({1500001, 3}, 0.1)}}, {Sum(y), Sum(y, 0)});
  const double column = 1500001.0 * (0.1F + 1000);
  EXPECT_THAT(sums[0], Holds(3 * column, 5e-7));
  EXPECT_THAT(sums[1], Holds({column, column, column}, 5e-7));
}

TEST(Planner, ReadsSlicesAndTransposesWhereTheyLie) {
  const Var x = Program().Input("x", {-1, 100});
  const Vars halves = Split(x, 2, 1);
  const std::string plan = PlanFor(x, MatMul(Transpose(halves[0]), Tanh(halves[1])));
  EXPECT_THAT(plan,
              ::testing::AllOf(HasSubstr("2 steps"), HasSubstr(": tanh"), HasSubstr(": gemm")));
}

TEST(Planner, BroadcastsATransposeToAGivenShape) {
  const Program program;
  const Var x = Transpose(program.Parameter("x", Tensor::Of({{1, 2, 3}, {4, 5, 6}})));
  EXPECT_THAT(Executor(program).Run({}, {BroadcastTo(x, {2, 3, 2})})[0],
              Holds(Tensor::Of({{{1, 4}, {2, 5}, {3, 6}}, {{1, 4}, {2, 5}, {3, 6}}})));
}

TEST(Planner, JoinsTheThinProductsOfASharedWeightsGradient) {
  const Program program;
  const Var w = program.Parameter("w", {9, 9}, Init::Normal(0, 0.3), DType::kFloat64);
  Var h = program.Parameter("h", {2, 9}, Init::Normal(0, 1), DType::kFloat64);
  for (int step = 0; step < 4; ++step) h = Tanh(MatMul(h, w));
  const Var dw = Grad(Sum(h) + Sum(w * w), {w})[0];
  Executor tuned(program), reference(program, {}, {.backend = Backend::kReference});
  EXPECT_THAT(tuned.Run({}, {dw})[0], Holds(reference.Run({}, {dw})[0], 1e-12));
  EXPECT_THAT(tuned.DescribeLastPlan(), HasSubstr("concat -> [8, 9]"));
}

TEST(Planner, BroadcastsATransposedFeedAlongItsLastAxis) {
  const Var x = Program().Input("x", {2, 3, 1});
  const Var y = BroadcastTo(Transpose(x, {1, 0, 2}), {3, 2, 2});
  EXPECT_THAT(
      Executor(x.program()).Run({{x, Tensor::Of({{{1}, {2}, {3}}, {{4}, {5}, {6}}})}}, {y})[0],
      Holds({{{1, 1}, {4, 4}}, {{2, 2}, {5, 5}}, {{3, 3}, {6, 6}}}));
}

TEST(Planner, TransposesAnElementwiseOpOnlyIfItsShapeRuleAgrees) {
  for (const Shape& shape : {Shape{1, 2, 3}, Shape{3, 2, 4}, Shape{3, 3, 3}}) {
    const Program program;
    const Var x = Transpose(program.Parameter("x", shape, Init::Normal(0, 1)), {1, 2, 0});
    const Var y = Apply("stretch_last", {x}, {{"size", 3}});
    const auto results = Executor(program).Run({}, {y, BroadcastLike(x, y)});
    EXPECT_THAT(results[0], Holds(results[1])) << shape;
  }
}

TEST(Planner, ALoopCannotTellInWhichOrderItsElementsLie) {
  const Var x = Program().Input("x", {2, 3}), y = Apply("last_size_seen", {Transpose(x)});
  for (Backend backend : {Backend::kReference, Backend::kCpu}) {
    Executor executor(x.program(), {}, {.backend = backend});
    EXPECT_THAT(executor.Run({{x, Tensor::Full({2, 3}, 0)}}, {y})[0],
                Holds(Tensor::Full({3, 2}, 6)));
  }
}

TEST(Planner, ReusesTheArena) {
  const Var x = Program().Input("x", {-1, 100});
  Var y = x;
  for (int i = 0; i < 50; ++i) y = Concat(Split(y, 2, 1), 1);
  const std::string plan = PlanFor(x, y);
  const int64_t bytes = std::stoll(plan.substr(plan.find("arena of ") + 9));
  EXPECT_LT(bytes, 3 * 400000) << plan;
}

TEST(Planner, HandlesALongChainWithoutRecursion) {
  const Var x = Program().Input("x", {});
  Var y = x;
  for (int i = 0; i < 20000; ++i) y = -y;
  EXPECT_THAT(Executor(x.program()).Run({{x, Tensor::Of(2)}}, {y, Grad(y, {x})[0]}),
              ::testing::ElementsAre(Holds(2), Holds(1)));
}

}  // namespace
}  // namespace opgrad
