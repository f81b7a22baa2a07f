#include <gmock/gmock.h>

#include "opgrad/framework/graph/op.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/tools/onnx/model_text.h"
#include "opgrad/tests/values.h"
#include "opgrad/tools/onnx/read_model.h"
#include "opgrad/tools/onnx/runner.h"

namespace opgrad {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

OPGRAD_REGISTER_OP(scaled_gap)
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Attr("scale", 1.0, "")
    .Attr("absolute", false, "")
    .Body([](const OpContext& op, Var x, Var y) {
      return op.Float("scale") * (op.Bool("absolute") ? Abs(x - y) : x - y);
    });

Tensor Eval(const ImportedModel& model, const Var& var, const std::vector<Feed>& feeds) {
  return Executor(model.program, model.scope).Run(feeds, {var}, Updates({}))[0];
}

Tensor Eval(const ImportedModel& model, const Literal& x) {
  return Eval(model, model.outputs[0], {{"x", Tensor::Of(x, model.inputs[0].dtype())}});
}

std::vector<std::string> ParameterNames(const ImportedModel& model) {
  std::vector<std::string> names;
  for (const Var& var : model.program.parameters()) names.push_back(var.name());
  return names;
}

std::string ErrorOf(const std::string& text, const ImportOptions& options = {}) try {
  ImportText(text, options);
  return "no error";
} catch (const Error& error) {
  return error.what();
}

constexpr const char* kLayer = R"(
  layer (float[batch, 2] x) => (float[batch, 2] y)
  <float[2, 2] body_w = {1, 2, 3, 4}, float[2] body_b = {0, 0}, float[2] head_w = {2, 3},
   float half = {0.5}, float[2, 2] mask = {1, 0, 1, 1}, float[2] mean = {0, 0},
   float[2] variance = {1, 1}, int64[1] axes = {1}> {
    masked = Mul(body_w, mask)
    product = MatMul(x, masked)
    normal = BatchNormalization<epsilon = 0.0>(product, head_w, body_b, mean, variance)
    y = Mul(normal, half)
  })";

TEST(Import, KeepsNamesAndMakesParametersOfWhatWasTrained) {
  const ImportedModel model = ImportText(kLayer);
  EXPECT_THAT(ParameterNames(model), ElementsAre("body_w", "body_b", "head_w"));
  EXPECT_THAT(model.scope.Get("variance"), Holds({1, 1}));
  EXPECT_EQ(model.inputs[0].shape(), (Shape{-1, 2}));
  const std::vector<Feed> feeds = {{"x", Tensor::Of({{1, 1}})}};
  EXPECT_THAT(Eval(model, model.program.var("product"), feeds), Holds({{4, 4}}));
  const Var gradient = Grad(Sum(model.program.var("y")), {model.program.var("body_w")})[0];
  EXPECT_THAT(Eval(model, gradient, feeds), Holds({{1.0, 0.0}, {1.0, 1.5}}));
}

TEST(Import, FreezesByPrefix) {
  const ImportOptions options = {.freeze = {"body_"}, .unfreeze = {"body_b", "half"}};
  EXPECT_THAT(ParameterNames(ImportText(kLayer, options)), ElementsAre("body_b", "head_w", "half"));
  EXPECT_THAT(ErrorOf(kLayer, {.freeze = {"bodyw"}}), HasSubstr("Did you mean \"body_w\"?"));
}

TEST(Import, TrainingChangesTheScopeAndNotTheInitialValues) {
  const ImportedModel model = ImportText(kLayer);
  Minimize(Sum(model.outputs[0]), Sgd{.learning_rate = 1});
  Executor(model.program, model.scope).Run({{"x", Tensor::Of({{1, 1}})}});
  EXPECT_THAT(model.scope.Get("head_w"), Holds({0, 1}));
  EXPECT_THAT(Eval({model.program, Scope()}, model.program.var("head_w"), {}), Holds({2, 3}));
}

TEST(Import, ShapeArithmeticKeepsFixedSizesAndFoldsAtPlanning) {
  const ImportedModel model = ImportText(R"(
    heads (float[batch, length, 4] x) => (float[batch, length, 2, 2] y)
    <int64[1] zero = {0}, int64[1] two = {2}, int64[1] last = {-1}> {
      shape = Shape(x)
      outer = Slice(shape, zero, two)
      width = Gather(shape, last)
      size = Div(width, two)
      split = Concat<axis = 0>(outer, two, size)
      y = Reshape(x, split)
    })");
  EXPECT_EQ(model.outputs[0].shape(), (Shape{-1, -1, 2, 2}));
  Executor executor(model.program);
  for (const Shape& shape : {Shape{1, 7, 4}, Shape{3, 2, 4}, Shape{2, 0, 4}}) {
    const Tensor y = executor.Run({{"x", Tensor::Full(shape, 1)}}, model.outputs)[0];
    EXPECT_EQ(y.shape(), (Shape{shape[0], shape[1], 2, 2}));
    EXPECT_THAT(executor.DescribeLastPlan(), Not(HasSubstr("concat")));
  }
}

TEST(Import, OneErrorListsAllThatIsUnsupported) {
  EXPECT_THAT(
      ErrorOf(R"(
    odd (float[2] x, bool c) => (float[2] y) {
      a = Frobnicate(x)
      b = Frobnicate(a)
      d = Relu<slope = 2.0>(b)
      e = mine.nowhere(d)
      f = Cast<to = 8>(e)
      y = If(c) <then_branch = g () => (float[2] z) { z = Hidden(x) },
                 else_branch = h () => (float[2] z) { z = Identity(x) }>
    })"),
      AllOf(HasSubstr("Frobnicate (2 times)"), HasSubstr("Relu with the attribute \"slope\""),
            HasSubstr("nowhere of the domain \"mine\""), HasSubstr("element type string"),
            HasSubstr("Hidden")));
}

TEST(Import, AnErrorNamesItsNode) {
  EXPECT_THAT(ErrorOf("g (float[2] x, float[3] w) => (float[2] y) { a = Neg(x)\n y = Add(a, w) }"),
              AllOf(HasSubstr("node 1 (Add)"), HasSubstr("\"w\" is [3]")));
  EXPECT_THAT(ErrorOf("g (float[2] x) => (float[2] y) { y = Neg(z) }"), HasSubstr("gives \"z\""));
  EXPECT_THAT(ErrorOf("g (float[2] x) => (float[2] x) { x = Neg(x) }"), HasSubstr("defined twice"));
}

TEST(Import, ACustomNodeIsTheRegisteredOperator) {
  const ImportedModel model = ImportText(R"(
    g (float[2] x) => (float[2] y) <float[2] w = {5, 0}> {
      y = mine.scaled_gap<scale = 2.0, absolute = 1>(x, w)
    })");
  EXPECT_THAT(Eval(model, {1, 3}), Holds({8, 6}));
}

TEST(Import, FunctionsAreInlinedButNotForever) {
  const auto model = [](const char* body) {
    return StrCat(R"(g (float[2] x) => (float[2] y) { y = mine.f<slope = 0.5>(x) }
                     <domain: "mine", opset_import: ["": 18]> f<slope> (a) => (b) {)",
                  body, "}");
  };
  EXPECT_THAT(Eval(ImportText(model("b = LeakyRelu<alpha: float = @slope>(a)")), {-4, 4}),
              Holds({-2, 4}));
  EXPECT_THAT(ErrorOf(model("b = mine.f(a)")), HasSubstr("Does a function call itself?"));
}

TEST(Import, NoGradientComesFromTheBranchNotTaken) {
  const ImportedModel model = ImportText(R"(
    g (float x) => (float y) <float zero = {0}> {
      positive = Greater(x, zero)
      y = If(positive) <then_branch = a () => (float z) { z = Sqrt(x) },
                        else_branch = b () => (float z) { z = Neg(x) }>
    })");
  const Var gradient = Grad(model.outputs[0], model.inputs)[0];
  EXPECT_THAT(Eval(model, -4), Holds(4));
  EXPECT_THAT(Eval(model, gradient, {{"x", Tensor::Of(-4)}}), Holds(-1));
  EXPECT_THAT(Eval(model, gradient, {{"x", Tensor::Of(4)}}), Holds(0.25));
}

TEST(Import, BranchesMayDifferInSize) {
  const ImportedModel model = ImportText(R"(
    g (float[n] x) => (float[m] y) <float zero = {0}, float[1] other = {7}> {
      sum = ReduceSum<keepdims = 0>(x)
      positive = Greater(sum, zero)
      y = If(positive) <then_branch = a () => (float[n] z) { z = Neg(x) },
                        else_branch = b () => (float[1] z) { z = Identity(other) }>
    })");
  EXPECT_THAT(Eval(model, {1, 2, 3}), Holds({-1, -2, -3}));
  EXPECT_THAT(Eval(model, {-1, -2}), Holds({7}));
}

TEST(Import, TheRestOfAReshapeIsKnownBesideCopiedSizes) {
  const ImportedModel model = ImportText(
      "g (float[n, 3, 4] x) => (float[n, m] y) <int64[2] s = {0, -1}> { y = Reshape(x, s) }");
  EXPECT_EQ(model.outputs[0].shape(), (Shape{-1, 12}));
}

TEST(Import, ARecurrentNodeTakesAnyLengthAndStopsAtEachEnd) {
  const ImportedModel model = ImportText(R"(
    g (float[t, 1, 1] x) => (float[1, 1, 1] h) <float[1, 1, 1] w = {1}, int32[1] lengths = {2}> {
      y, h = RNN<direction = "reverse">(x, w, w, , lengths)
    })");
  const double expected = std::tanh(0.5 + std::tanh(-1));
  EXPECT_THAT(Eval(model, {{{0.5}}, {{-1.0}}}), Holds({{{expected}}}));
  EXPECT_THAT(Eval(model, {{{0.5}}, {{-1.0}}, {{NAN}}}), Holds({{{expected}}}));
}

constexpr const char* kLoop = R"(
  g (float[1] x, int64 count) => (float[1] y) {
    y = Loop(count, , x) <body = b (int64 i, bool go, float[1] a) => (bool on, float[1] c) {
      on = Identity(go)
      c = Add(a, a)
    }>
  })";

TEST(Import, ALoopIsUnrolledOnceItsLengthIsGiven) {
  const auto counting = [](int64_t count) {
    return ImportOptions{.values = {{"count", Tensor::Of(count, DType::kInt64)}}};
  };
  EXPECT_THAT(ErrorOf(kLoop), HasSubstr("the input \"count\" decides"));
  EXPECT_THAT(Eval(ImportText(kLoop, counting(3)), {1}), Holds({8}));
  EXPECT_THAT(ErrorOf(kLoop, counting(1 << 30)), HasSubstr("unroll to more than"));
}

TEST(Import, TheRunnerImportsAgainForAnotherLength) {
  onnx::Runner runner(onnx::ParseModel(ModelFromText(kLoop).SerializeAsString()));
  for (int count : {2, 2, 5, 0}) {
    const TensorsByName feeds = {{"x", Tensor::Of({3})},
                                 {"count", Tensor::Of(count, DType::kInt64)}};
    EXPECT_THAT(runner.Run(feeds)[0].values, Holds({3 << count}));
  }
}

TEST(Import, GivenShapesReplaceTheDeclaredOnes) {
  const char* text = "g (float[1, 2] x) => (float[1, 2] y) { y = Neg(x) }";
  EXPECT_THAT(Eval(ImportText(text, {.shapes = {{"x", {-1, 2}}}}), {{1, 2}, {3, 4}}),
              Holds({{-1, -2}, {-3, -4}}));
  EXPECT_THAT(ErrorOf(text, {.shapes = {{"z", {2}}}}), HasSubstr("no input \"z\""));
}

TEST(Import, NarrowIntegersWrapButTheirSizesDoNot) {
  EXPECT_THAT(Eval(ImportText("g (int8[2] x) => (int8[2] y) { y = Add(x, x) }"), {100, -3}),
              Holds({-56, -6}));
  EXPECT_THAT(
      Eval(ImportText("g (uint32[2] x) => (int64[1] y) { n = Shape(x)\n y = Neg(n) }"), {1, 2}),
      Holds({-2}));
}

TEST(Import, ACastToHalfRoundsAndPassesTheGradient) {
  const ImportedModel model =
      ImportText("g (float[2] x) => (float16[2] y) { y = Cast<to = 10>(x) }");
  const std::vector<Feed> feeds = {{"x", Tensor::Of({2049, 70000})}};
  EXPECT_THAT(Eval(model, model.outputs[0], feeds), Holds({2048.0, INFINITY}));
  EXPECT_THAT(Eval(model, Grad(Sum(model.outputs[0]), model.inputs)[0], feeds), Holds({1, 1}));
}

TEST(Import, ADilatedAverageCountsThePaddingOfEachAxis) {
  const ImportedModel model = ImportText(R"(
    g (float[1, 1, 2, 2] x) => (float[1, 1, 2, 2] y) {
      y = AveragePool<kernel_shape = [2, 2], dilations = [2, 2], pads = [1, 1, 1, 1],
                      count_include_pad = 1>(x)
    })");
  EXPECT_THAT(Eval(model, {{{{4, 8}, {12, 16}}}}), Holds({{{{4, 3}, {2, 1}}}}));
}

TEST(Import, MultinomialDrawsByTheProbabilities) {
  const ImportedModel model = ImportText(
      "g (float[1, 3] x) => (int32[1, 4000] y) { y = Multinomial<sample_size = 4000>(x) }");
  const std::vector<double> drawn = Eval(model, {{0.0, -INFINITY, std::log(3)}}).ToVector();
  EXPECT_EQ(std::ranges::count(drawn, 1), 0);
  EXPECT_NEAR(std::ranges::count(drawn, 2), 3000, 120);
}

}  // namespace
}  // namespace opgrad
