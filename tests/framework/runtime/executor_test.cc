#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/tests/values.h"

namespace opgrad {

OPGRAD_REGISTER_OP(thread_count)
    .Output("Out")
    .Shape([](const OpInfo&) { return TensorType{DType::kInt64}; })
    .Kernel<DType::kInt64>([](const KernelContext& k) -> Call {
      return [out = k.Output<int64_t>("Out"), bound = ThreadCount()] {
        out[0] = ThreadCount() == bound ? bound : -1;
      };
    })
    .Impure();

// Adds what the host's function returns.
OPGRAD_REGISTER_OP(call_host)
    .Input("X")
    .Output("Out")
    .Shape([](const OpInfo& op) { return op.shape("X"); })
    .Kernel([]<typename T>(const KernelContext& k) {
      const double added = k.Host<std::function<double()>>("function")();
      std::ranges::transform(k.Input<T>("X"), k.Output<T>("Out").begin(),
                             [=](T x) { return x + added; });
    })
    .Impure();

OPGRAD_REGISTER_OP(wraps_call_host).Input("X").Output("Out").Body([](Var x) {
  return Apply("call_host", {x});
});

OPGRAD_REGISTER_OP(accumulate)
    .Input("Total")
    .Input("X")
    .Output("Out")
    .Shape([](const OpInfo& op) { return op.shape("Total"); })
    .InPlace("Out", "Total")
    .Kernel([]<typename T>(const KernelContext& k) {
      const auto total = k.Input<T>("Total"), x = k.Input<T>("X");
      // Reads X backwards, so that an X which shares Total's memory gives a wrong sum.
      for (int64_t i = 0; i < x.size(); ++i) k.Output<T>("Out")[i] = total[i] + x[x.size() - 1 - i];
    });

namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Running : public BackendTest {
 protected:
  Var State(const std::string& name, const Literal& values) {
    const Tensor tensor = Tensor::Of(values);
    return program_.State(name, tensor.shape(), Init::Values(tensor));
  }
};
ON_BOTH_BACKENDS(Running);

TEST_P(Running, PlansOnceForEachShape) {
  const Var y = Sum(program_.Input("x", {-1}));
  Executor executor = MakeExecutor();
  for (int64_t size : {2, 5, 2, 0, 5, 100000, 2}) {
    EXPECT_THAT(executor.Run({{"x", Tensor::Full({size}, 1)}}, {y * 1})[0], Holds(size));
    EXPECT_THAT(executor.Run({{"x", Tensor::Full({size}, 2)}}, {y})[0], Holds(2 * size));
  }
  EXPECT_EQ(executor.plans_made(), 7 + 4);
}

TEST_P(Running, AFeedThatGivesASizeJoinsThePlansKey) {
  const Var n = program_.Input("n", {}, DType::kInt64);
  const Var y = FillConstant(program_, {Size(n) + 1}, 7);
  Executor executor = MakeExecutor();
  for (int64_t size : {1, 2, 1}) {
    EXPECT_EQ(executor.Run({{n, Tensor::Of(size, DType::kInt64)}}, {y})[0].shape(),
              Shape({size + 1}));
  }
  EXPECT_EQ(executor.plans_made(), 2);
}

TEST_P(Running, CutsThePlanWhereASizeDependsOnData) {
  const Var x = program_.Input("x", {-1}), total = State("total", 0);
  const Var y = BroadcastTo(Sum(x), {Size(Sum(x > 0))});
  Assign(total, total + Sum(y));
  Executor executor = MakeExecutor();
  EXPECT_THAT(executor.Run({{x, Tensor::Of({3, -1, 4})}}, {y})[0], Holds({6, 6}));
  EXPECT_THAT(executor.Run({{x, Tensor::Of({3, -1, -4})}}, {y})[0], Holds({-2}));
  EXPECT_THAT(scope_.Get("total"), Holds(10));
}

TEST_P(Running, ReadsStridedFeedsAndWritesTheCallersMemory) {
  const Var y = program_.Input("x", {2, 2}) * 10;
  const float data[] = {1, 2, 3, 4};
  float packed[4] = {}, transposed[4] = {};
  MakeExecutor().Run({{"x", Tensor::Borrow(data + 3, {2, 2}, Strides{-1, -2})}},
                     {{y, Tensor::Borrow(packed, {2, 2})},
                      {y, Tensor::Borrow(transposed, {2, 2}, Strides{1, 2})}});
  EXPECT_THAT(packed, ElementsAre(40, 20, 30, 10));
  EXPECT_THAT(transposed, ElementsAre(40, 30, 20, 10));
}

TEST_P(Running, AResultMayOverwriteAFeed) {
  const Var x = program_.Input("x", {2});
  const Tensor both = Tensor::Of({1, 2});
  const auto results = MakeExecutor().Run({{x, both}}, {{x + 1, both}, Sum(x)});
  EXPECT_THAT(both, Holds({2, 3}));
  EXPECT_THAT(results[1], Holds(3));
}

TEST_P(Running, ResultsOutliveLaterRunsAndStateIsFetchedFromBefore) {
  const Var count = State("count", 0);
  Assign(count, count + 1);
  Executor executor = MakeExecutor();
  const std::vector<Tensor> first = executor.Run({}, {count, count * 2 + 1});
  EXPECT_THAT(executor.Run({}, {count})[0], Holds(1));
  EXPECT_THAT(first, ElementsAre(Holds(0), Holds(1)));
}

TEST_P(Running, AnyVariableMayBeFed) {
  const Var hidden = Exp(program_.Input("x", {-1}));
  EXPECT_THAT(MakeExecutor().Run({{hidden, Tensor::Of({4})}}, {Sqrt(hidden)})[0], Holds({2}));
}

TEST_P(Running, EveryUpdateSeesTheOldState) {
  const Var a = State("a", {1, 2}), b = State("b", {10, 20}), c = State("c", {100, 200});
  const Var d = State("d", {1, 2});
  Assign(a, b);
  Assign(b, Apply("accumulate", {b, c}));
  Assign(c, Apply("accumulate", {c, b}));
  Assign(d, Apply("accumulate", {d, d}));
  MakeExecutor().Run({});
  EXPECT_THAT(scope_.Get("a"), Holds({10, 20}));
  EXPECT_THAT(scope_.Get("b"), Holds({210, 120}));
  EXPECT_THAT(scope_.Get("c"), Holds({120, 210}));
  EXPECT_THAT(scope_.Get("d"), Holds({3, 3}));
}

TEST_P(Running, AFailedRunChangesNothingAndTheNextWorks) {
  const Var total = State("total", {1, 2});
  const Var divisor = program_.Input("divisor", {}, DType::kInt64);
  Assign(total, Apply("accumulate", {total, Input("x", {1, 1})}));
  const Var quotient = FloorDivide(6, divisor);
  Executor executor = MakeExecutor();
  feeds_.push_back({divisor, Tensor::Of(0, DType::kInt64)});
  EXPECT_ERROR(executor.Run(feeds_, {quotient}), "(floor_divide, made at executor_test.cc");
  EXPECT_THAT(scope_.Get("total"), Holds({1, 2}));
  EXPECT_EQ(scope_.step(), 0);
  feeds_.back().value = Tensor::Of(2, DType::kInt64);
  EXPECT_THAT(executor.Run(feeds_, {quotient})[0], Holds(3));
  EXPECT_THAT(scope_.Get("total"), Holds({2, 3}));
  EXPECT_THAT(executor.DescribeLastPlan(), HasSubstr("in place"));
}

TEST_P(Running, SelectsUpdatesByName) {
  const Var value = State("value", 3);
  Assign(value, value * 2, "double");
  Assign(value, value + 1, "increment");
  Executor executor = MakeExecutor();
  EXPECT_ERROR(executor.Run({}), "\"double\" and \"increment\" both replace \"value\"");
  EXPECT_ERROR(executor.Run({}, {}, Updates({"duble"})), "Did you mean \"double\"?");
  executor.Run({}, {}, Updates({"double"}));
  executor.Run({}, {}, Updates({}));
  executor.Run({}, {}, Updates({"increment"}));
  EXPECT_THAT(Executor(program_.ForInference(), scope_).Run({}, {value})[0], Holds(7));
}

TEST_P(Running, RefusesBadFeedsAndFetches) {
  const Var x = program_.Input("pixels", {-1, 2}), y = -x, z = -program_.Input("fixed", {});
  const Tensor good = Tensor::Of({{1, 2}});
  const float constant[2] = {};
  Executor executor = MakeExecutor();
  EXPECT_ERROR(executor.Run({}, {y}), "\"pixels\" (float32 [-1, 2]) is needed, but was not fed");
  EXPECT_ERROR(executor.Run({}, {z}), "\"fixed\" (float32 []) is needed");
  EXPECT_ERROR(executor.Run({{"pixel", good}}, {y}), "Did you mean \"pixels\"?");
  EXPECT_ERROR(executor.Run({{x, Tensor::Of({1, 2})}}, {y}), "but was fed float32 [2]");
  EXPECT_ERROR(executor.Run({{x, good.As(DType::kFloat64)}}, {y}), "but was fed float64");
  EXPECT_ERROR(executor.Run({{x, good}, {x, good}}, {y}), "fed twice");
  EXPECT_ERROR(executor.Run({{x, Tensor()}}, {y}), "holds nothing");
  EXPECT_ERROR(executor.Run({{x, good}}, {Program().Input("pixels", {})}), "another program");
  EXPECT_ERROR(executor.Run({{x, good}}, {{y, Tensor::Of(1)}}), "the place given for it");
  EXPECT_ERROR(executor.Run({{x, good}}, {{y, Tensor::Borrow(constant, {1, 2})}}), "read-only");
  EXPECT_ERROR(executor.Run({}, {Sum(FillConstant(program_, {1LL << 55}, 1))}), "out of memory");
  EXPECT_THAT(executor.Run({{x, good}}, {y})[0], Holds({{-1, -2}}));
}

TEST_P(Running, PlansSeeChangesToTheScope) {
  const Var y = State("online.w", 1) + 10 * State("target.w", 2);
  Executor executor = MakeExecutor();
  EXPECT_THAT(executor.Run({}, {y})[0], Holds(21));
  scope_.Set("online.w", Tensor::Of(5));
  scope_.Copy("online.", "target.");
  EXPECT_THAT(executor.Run({}, {y})[0], Holds(55));
  EXPECT_EQ(executor.plans_made(), 1);
  EXPECT_THAT(scope_.Names("target"), ElementsAre("target.w"));
  EXPECT_ERROR(scope_.SetAll({{"online.w", Tensor::Of(0)}, {"target.w", Tensor::Of({0})}}),
               "cannot be set");
  EXPECT_THAT(scope_.Get("online.w"), Holds(5));
}

TEST_P(Running, AKernelMayReadTheScopeOfItsRunButNotChangeIt) {
  const Var w = State("w", 3);
  const Var y = Apply("call_host", {w});
  Assign(w, y);
  Executor outer = MakeExecutor(), inner = MakeExecutor();
  std::function<double()> function;
  outer.Bind("function", function);
  for (const RunOptions& options : {Updates({}), RunOptions()}) {
    function = [&] { return scope_.Set("w", Tensor::Of(0)), 0; };
    EXPECT_ERROR(outer.Run({}, {y}, options), "cannot be changed from inside one of its runs");
    function = [&] { return outer.Bind("function", function), 0; };
    EXPECT_ERROR(outer.Run({}, {y}, options), "cannot bind");
    function = [&] { return scope_.Get("w").item() + inner.Run({}, {w}, Updates({}))[0].item(); };
    EXPECT_THAT(outer.Run({}, {y}, options)[0], Holds(9));
  }
  EXPECT_THAT(scope_.Get("w"), Holds(9));
}

TEST_P(Running, AWeightThatWasPackedInsideARunFollowsThatRunsUpdate) {
  const Var w = program_.State("w", {100, 100}, Init::Constant(1));
  const Var x = program_.State("x", {8, 100}, Init::Constant(1)), y = Mean(MatMul(x, w));
  Assign(w, Apply("call_host", {w}));
  Executor outer = MakeExecutor(), inner = MakeExecutor();
  std::function<double()> predict = [&] { return inner.Run({}, {y}, Updates({}))[0].item(); };
  outer.Bind("function", predict);
  outer.Run({});
  EXPECT_EQ(predict(), 100 * 101);
}

TEST_P(Running, CompositesWithImpureBodiesAreNotMergedBehindACut) {
  const Var x = Input("x", {10, -1}), late = MaskedSelect(x, x > 0);
  const Var y = Apply("wraps_call_host", {late}) + Apply("wraps_call_host", {late});
  std::function<double()> count = [calls = 0]() mutable { return ++calls; };
  Executor executor = MakeExecutor();
  executor.Bind("function", count);
  EXPECT_THAT(executor.Run(feeds_, {y})[0], Holds({23}));
}

TEST(Executor, InitialisesOnlyMissingStateFromTheSeedAndTheName) {
  const auto draw = [](uint64_t seed, const std::string& name, const Scope& scope = {},
                       int64_t size = 3) {
    const Program program;
    program.set_seed(seed);
    program.Parameter(name, {size}, Init::Uniform(2, 3));
    return Executor(program, scope).scope().Get(name).ToVector();
  };
  const Scope shared;
  EXPECT_THAT(draw(1, "w", shared), ::testing::Each(::testing::DoubleNear(2.5, 0.5)));
  EXPECT_EQ(draw(2, "w", shared), draw(1, "w"));
  EXPECT_NE(draw(1, "w"), draw(2, "w"));
  EXPECT_NE(draw(1, "w"), draw(1, "v"));
  EXPECT_ERROR(draw(1, "w", shared, 4), "float32 [4] in the program, but float32 [3] in the scope");
}

TEST(Executor, HasItsOwnThreadCountAndLeavesTheHostsAlone) {
  const Program program;
  const Var count = Apply(program, "thread_count", {});
  const ThreadLimit host(5);
  EXPECT_THAT(Executor(program, {}, {.threads = 3}).Run({}, {count})[0], Holds(3));
  EXPECT_EQ(ThreadCount(), 5);
  EXPECT_ERROR(Executor(program, {}, {.threads = -1}), "thread count");
}

TEST(Executor, KernelsRunOnTheThreadCountThatTheyWereBoundFor) {
  const Program program;
  const Var count = Apply(program, "thread_count", {});
  Executor executor(program, {}, {.threads = 3});
  const ThreadLimit host(2);
  ParallelParts(2, [&](int part) {
    if (part != 0) return;
    EXPECT_THAT(executor.Run({}, {count})[0], Holds(1));
  });
  EXPECT_THAT(executor.Run({}, {count})[0], Holds(3));
}

}  // namespace
}  // namespace opgrad
