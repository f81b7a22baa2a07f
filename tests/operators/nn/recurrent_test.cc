// Expected values that are not closed forms come from PyTorch.

#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

class RecurrentTest : public BackendTest {
 protected:
  Var x_ = Input("x", {{{1}}, {{-2}}, {{0.5}}}, DType::kFloat32, Shape{-1, -1, 1});
  Var h0_ = Input("h0", {{0.3}});
};
ON_BOTH_BACKENDS(RecurrentTest);

TEST_P(RecurrentTest, LstmMatchesPyTorch) {
  const RecurrentWeights w = {Input("ih", {{0.1, -0.2, 0.7, 0.4}}),
                              Input("hh", {{0.5, 0.6, -0.7, 0.8}}),
                              Input("bi", {0.1, 0.2, 0.3, 0.4}), Input("bh", {-0.3, 0, 0.2, 0.1})};
  const Var c0 = Input("c0", {{-0.4}});
  const auto [output, h, c] = functional::Lstm(x_, w, {.h0 = h0_, .c0 = c0});
  const Vars d = Grad(Sum(Square(output)) + Sum(Square(c)), {x_, w.weight_hh, c0});
  EXPECT_THAT(Eval(output), Holds({{{0.127722}}, {{-0.090121}}, {{0.14273}}}));
  EXPECT_THAT(Eval(h), Holds({{0.14273}}));
  EXPECT_THAT(Eval(c), Holds({{0.222508}}));
  EXPECT_THAT(Eval(d[0]), Holds({{{0.062057}}, {{0.026188}}, {{0.117053}}}));
  EXPECT_THAT(Eval(d[1]), Holds({{0.002345, -0.005295, 0.013193, 0.00221}}));
  EXPECT_THAT(Eval(d[2]), Holds({{0.168557}}));
}

TEST_P(RecurrentTest, GruMatchesPyTorch) {
  const RecurrentWeights w = {Input("ih", {{0.1, -0.2, 0.7}}), Input("hh", {{0.5, 0.6, -0.7}}),
                              Input("bi", {0.1, 0.2, 0.3}), Input("bh", {-0.3, 0, 0.2})};
  const Var output = functional::Gru(x_, w, {.h0 = h0_}).output;
  const Vars d = Grad(Sum(Square(output)), {x_, w.bias_hh, h0_});
  EXPECT_THAT(Eval(output), Holds({{{0.509098}}, {{0.12495}}, {{0.344841}}}));
  EXPECT_THAT(Eval(d[0]), Holds({{{0.228539}}, {{0.004748}}, {{0.156253}}}));
  EXPECT_THAT(Eval(d[1]), Holds({0.003057, -0.107736, 0.260069}));
  EXPECT_THAT(Eval(d[2]), Holds({{0.59051}}));
}

TEST_P(RecurrentTest, FinalStateResumesASequence) {
  const RecurrentResult first = Lstm(Slice(x_, {0}, {0}, {2}), 3, "cell");
  const RecurrentResult rest = Lstm(Slice(x_, {0}, {2}, {kEnd}), 3, "cell", {first.h, first.c});
  EXPECT_THAT(Eval(rest.h), Holds(Eval(Lstm(x_, 3, "cell").h)));
}

TEST_P(RecurrentTest, BatchFirstSwapsTheLeadingAxes) {
  const Var swapped = Gru(Transpose(x_, {1, 0, 2}), 2, "cell", {.batch_first = true}).output;
  EXPECT_THAT(Eval(Transpose(swapped, {1, 0, 2})), Holds(Eval(Gru(x_, 2, "cell").output)));
}

TEST_P(RecurrentTest, NoStepsLeaveTheInitialState) {
  const RecurrentResult result = Gru(Slice(x_, {0}, {0}, {0}), 1, "", {.h0 = h0_});
  EXPECT_EQ(Eval(result.output).shape(), (Shape{0, 1, 1}));
  EXPECT_THAT(Eval(result.h), Holds({{0.3}}));
  EXPECT_THAT(Eval(Grad(Sum(result.h), {h0_})[0]), Holds({{1}}));
}

// With both gates at one half, h = tanh(x2) / 2 + tanh(x1) / 4 + tanh(x0) / 8.
TEST_P(RecurrentTest, GivesThirdDerivativesAtAnUnknownLength) {
  Var y = functional::Gru(x_, {Input("ih", {{0, 0, 1}}), Input("hh", {{0, 0, 0}})}).h;
  for (int order = 0; order < 3; ++order) y = Grad(Sum(y), {x_})[0];
  const auto third = [](double x) {
    return (6 * std::pow(std::tanh(x), 2) - 2) / std::pow(std::cosh(x), 2);
  };
  EXPECT_THAT(Eval(Flatten(y)), Holds({third(1) / 8, third(-2) / 4, third(0.5) / 2}));
}

TEST_P(RecurrentTest, GruRefusesACellState) {
  EXPECT_ERROR(Gru(x_, 1, "", {.c0 = h0_}), "no cell state");
  EXPECT_TRUE(program_.parameters().empty());
}

}  // namespace
}  // namespace opgrad
