#include <cmath>

#include "opgrad/framework/graph/op.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {

OPGRAD_REGISTER_OP(log_of_twice).Input("X").Output("Out").Body([](Var x) { return Log(2 * x); });

OPGRAD_REGISTER_OP(hide_negative).Input("X").Output("Out").Body([](Var x) {
  return Where(x < 0, -INFINITY, x);
});

// Gives the host's count, and counts it down.
OPGRAD_REGISTER_OP(count_down)
    .Output("Out")
    .Shape([](const OpInfo&) { return TensorType{DType::kFloat32}; })
    .Kernel<DType::kFloat32>([](const KernelContext& k) {
      k.Output<float>("Out")[0] = static_cast<float>(k.Host<int>("count")--);
    })
    .Impure();

namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr double kInf = INFINITY, kNan = NAN;

class CheckFinite : public BackendTest {
 protected:
  Executor Checking() const {
    return Executor(program_, scope_, {.backend = GetParam(), .check_finite = true});
  }

  // The error of a run, if any.
  std::string Verdict(const Vars& fetches) const {
    try {
      Checking().Run(feeds_, fetches);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  Var Masked(const Var& scores, const Literal& mask) const {
    return scores + program_.Constant(mask, DType::kFloat32);
  }
};

TEST_P(CheckFinite, NamesAnOpInsideAFusedChainWithItsInputs) {
  const Var shifted = (Input("x", {{3, 2}, {-1, 5}}) - 1).Named("shifted");
  const int line = __LINE__ + 1;
  const Var y = Log(shifted).Named("y");
  EXPECT_EQ(Verdict({Sum(Tanh(y) * 2).Named("loss")}),
            StrCat("op 2 (log, made at finite_check_test.cc:", line, ") gives NaN at [1, 0].\n",
                   "  reads X \"shifted\": float32 [2, 2], from -2 to 4; -2 at [1, 0]\n",
                   "  writes \"y\": float32 [2, 2], from 0 to 1.386294, 1 NaN; NaN at [1, 0]\n",
                   "It reaches the result \"loss\"."));
}

TEST_P(CheckFinite, NamesACompositeRatherThanItsBody) {
  EXPECT_THAT(Verdict({Apply("log_of_twice", {Input("x", {1, 0})}) + 1}),
              AllOf(StartsWith("op 0 (log_of_twice, "), HasSubstr("gives -inf at [1]"),
                    HasSubstr("from 0 to 1; 0 at [1]")));
}

TEST_P(CheckFinite, PointsAtTheElementOfABroadcastInput) {
  EXPECT_THAT(Verdict({Input("x", {{1}, {2}}) / Input("y", {4, 2, 0})}),
              AllOf(HasSubstr("gives inf at [0, 2]"), HasSubstr("from 1 to 2; 1 at [0, 0]"),
                    HasSubstr("from 0 to 4; 0 at [2]")));
}

TEST_P(CheckFinite, NamesTheOverflowBeforeTheNanThatItBecomes) {
  const Var e = Exp(Input("x", {1, 1000}, DType::kFloat64));
  EXPECT_THAT(Verdict({e / Sum(e)}), AllOf(StartsWith("op 0 (exp, "), HasSubstr("inf at [1]"),
                                           HasSubstr("From that, op 2 (divide, ")));
}

TEST_P(CheckFinite, NamesTheEarliestOfSeveralOps) {
  const Var x = Input("x", {-1, 1}), first = Sqrt(x), second = Log(x);
  EXPECT_THAT(Verdict({second, Sum(second + first)}), StartsWith("op 0 (sqrt, "));
}

TEST_P(CheckFinite, NamesTheForwardOpOfABackwardOpAlsoInAFile) {
  const Var w = program_.Parameter("w", Tensor::Of({4, 0}));
  Minimize(Sum(Sqrt(w)), Sgd{.learning_rate = 0.1});
  const auto names_sqrt = AllOf(HasSubstr(", in the gradient of op 0 (sqrt, made at "),
                                HasSubstr("It reaches the new value of \"w\"."));
  EXPECT_THAT(Verdict({}), names_sqrt);
  program_ = ParseProgram(ToString(program_));
  EXPECT_THAT(Verdict({}), names_sqrt);
}

TEST_P(CheckFinite, BlamesAFeed) {
  const Var w = program_.Parameter("w", Tensor::Of({1, 0}));
  EXPECT_THAT(Verdict({MatMul(Input("x", {{1, 2}, {3, kNan}}), w)}),
              StartsWith("the feed \"x\" holds NaN at [1, 1]"));
  EXPECT_THAT(Verdict({Input("z", {1, kInf}) * w}),
              AllOf(StartsWith("the feed \"z\" holds inf at [1]"),
                    HasSubstr("From that, op 1 (multiply, ")));
}

TEST_P(CheckFinite, BlamesState) {
  const Var y = Input("x", {1, 2}) * program_.Parameter("w", Tensor::Of({1, 1}));
  for (double bad : {kNan, kInf}) {
    scope_.Set("w", Tensor::Of({1.0, bad}));
    EXPECT_THAT(Verdict({y}), StartsWith("the state \"w\" holds "));
  }
}

TEST_P(CheckFinite, SeesNanThatAnIndexWouldHide) {
  EXPECT_THAT(Verdict({ArgMax(Log(Input("x", {1, -1})))}),
              AllOf(StartsWith("op 0 (log, "), HasSubstr("It reaches op 1 (argmax, ")));
}

TEST_P(CheckFinite, AcceptsMasks) {
  const Var scores = Input("scores", {1, -2}), masked = Masked(scores, {0.0, -kInf});
  const Var fed = scores + Input("mask", {0.0, -kInf});
  const Var filled = Where(scores < 0, -kInf, scores);
  EXPECT_EQ(Verdict({masked, filled, Apply("hide_negative", {scores}), LogSoftmax(masked),
                     Softmax(fed), ArgMax(fed), Grad(Sum(Softmax(masked) * scores), {scores})[0]}),
            "");
}

TEST_P(CheckFinite, AcceptsStateThatStartsInfinite) {
  const Var least = program_.State("least", {2}, Init::Constant(kInf));
  Assign(least, Minimum(least, Masked(Input("x", {3, 4}), {0.0, kInf})));
  EXPECT_EQ(Verdict({least}), "");
  EXPECT_THAT(scope_.Get("least"), Holds({3.0, kInf}));
}

TEST_P(CheckFinite, AcceptsWhatIsSelectedAway) {
  const Var x = Input("x", {-1, 0, 1}), gaps = Input("gaps", {1.0, kNan, 2.0});
  const Var safe = Where(x > 0, Log(x), 0) + Where(Equal(gaps, gaps), gaps, 0);
  EXPECT_EQ(Verdict({safe}), "");
  EXPECT_THAT(Verdict({Sqrt(-safe)}), HasSubstr("(sqrt, "));
}

TEST_P(CheckFinite, FindsAnOverflowBesideAMask) {
  const Var large = Exp(Input("x", {0, 1000}));
  EXPECT_THAT(Verdict({Masked(large, {-kInf, 0.0})}), StartsWith("op 0 (exp, "));
  EXPECT_THAT(Verdict({Softmax(large + Input("mask", {-kInf, 0.0}))}), StartsWith("op 0 (exp, "));
}

TEST_P(CheckFinite, BlamesTheOpThatAMaskSpoils) {
  const Var masked = Masked(Input("scores", {{1, 2}, {3, 4}}), {{0.0, -kInf}, {-kInf, -kInf}});
  EXPECT_THAT(Verdict({Softmax(masked)}),
              AllOf(StartsWith("op 2 (softmax, "), HasSubstr("gives NaN at [1, 0]"),
                    HasSubstr("The infinity that it reads comes from op 0 (constant, ")));
  EXPECT_THAT(Verdict({Mean(masked)}), AllOf(HasSubstr("(mean, "), HasSubstr("gives -inf.")));
}

TEST_P(CheckFinite, ChangesNoStateWhenItFiresAndStillWorks) {
  const Var x = program_.Input("x", {-1}), w = program_.Parameter("w", Tensor::Of(1));
  Minimize(Sum(Log(x * w)), Adam{.learning_rate = 0.5});
  Executor executor = Checking();
  const Scope::Values before = scope_.GetAll();
  EXPECT_ERROR(executor.Run({{x, Tensor::Of({1, 0})}}), "(log, ");
  for (const auto& [name, value] : before) EXPECT_TRUE(Identical(scope_.Get(name), value)) << name;
  EXPECT_EQ(scope_.step(), 0);
  executor.Run({{x, Tensor::Of({1, 2})}});
  EXPECT_THAT(scope_.Get("w"), Holds(0.5));
}

TEST_P(CheckFinite, TrainsToTheSameBits) {
  const Var ids = Input("ids", {1, 4, 1}, DType::kInt64);
  const Var hidden = Dropout(BatchNorm(Linear(Embedding(ids, 5, 8), 16)), 0.25);
  const Var loss = CrossEntropy(Linear(Relu(hidden), 5), ids);
  Minimize(loss, Adam{.learning_rate = 0.1}, {.max_gradient_norm = 1});
  Executor checking = Checking(), plain(program_, {}, {.backend = GetParam()});
  for (int step = 0; step < 5; ++step) {
    EXPECT_TRUE(Identical(checking.Run(feeds_, {loss})[0], plain.Run(feeds_, {loss})[0]));
  }
  for (const auto& [name, value] : plain.scope().GetAll()) {
    EXPECT_TRUE(Identical(scope_.Get(name), value)) << name;
  }
}

TEST_P(CheckFinite, SwapsAndSharesNewValues) {
  const Var a = program_.State("a", {}, Init::Constant(1)), b = program_.State("b", {});
  Assign(a, b);
  Assign(b, a);
  Assign(program_.State("c", {}), a);
  EXPECT_EQ(Verdict({}), "");
  EXPECT_THAT(scope_.Get("a"), Holds(0));
  EXPECT_THAT(scope_.Get("b"), Holds(1));
  EXPECT_THAT(scope_.Get("c"), Holds(1));
}

TEST_P(CheckFinite, CallsAnImpureOpOnce) {
  const Var y = 1 / Apply(program_, "count_down", {});
  int count = 0;
  Executor executor = Checking();
  executor.Bind("count", count);
  EXPECT_ERROR(executor.Run({}, {y}), "(divide, ");
  EXPECT_EQ(count, -1);
}

TEST_P(CheckFinite, WritesIntoPlacesEvenOverAFeed) {
  const Var x = program_.Input("x", {2}), y = Sqrt(x);
  const Tensor good = Tensor::Of({4, 9}), bad = Tensor::Of({4, -9});
  Checking().RunInto({{x, good}}, {{y, good}});
  EXPECT_THAT(good, Holds({2, 3}));
  EXPECT_ERROR(Checking().RunInto({{x, bad}}, {{y, bad}}), "from -9 to 4; -9 at [1]");
}

TEST_P(CheckFinite, FollowsASizeThatDependsOnData) {
  const Var x = Input("x", {0, -3, 0, 2});
  EXPECT_THAT(Verdict({Log(Gather(x, Reshape(Nonzero(x), {-1})))}),
              AllOf(HasSubstr("(log, "), HasSubstr("float32 [2], from -3 to 2; -3 at [0]")));
}

ON_BOTH_BACKENDS(CheckFinite);

}  // namespace
}  // namespace opgrad
