#include "opgrad/framework/io/program_file.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

TEST(Program, InfersShapesAndDTypesAsOpsAreAdded) {
  const Program program;
  const Var x = program.Input("x", {-1, 4, 6}, DType::kFloat64);
  EXPECT_EQ((x + 1).type(), (TensorType{DType::kFloat64, {-1, 4, 6}}));
  EXPECT_EQ((x > 0).dtype(), DType::kBool);
  EXPECT_EQ(Sum(x, 0).shape(), Shape({4, 6}));
  EXPECT_EQ(Reshape(x, {x.size(0), x.size(1) * 2, x.size(2) / 2}).shape(), Shape({-1, 8, 3}));
  EXPECT_EQ(MatMul(x, program.Input("w", {6, 2}, DType::kFloat64)).shape(), Shape({-1, 4, 2}));
}

TEST(Program, ArithmeticOnKnownSizesAddsNoOp) {
  const Program program;
  const Var x = program.Input("x", {-1, 6});
  const std::string before = ToString(program);
  EXPECT_EQ(((x.size(1) - 13) / 2).value(), -4);
  EXPECT_EQ(ToString(program), before);
  EXPECT_FALSE(x.size(0).known());
  EXPECT_ERROR(x.size(1) / 0, "cannot floor_divide the sizes 6 and 0");
  EXPECT_ERROR(x.size(2), "axis 2 is out of range");
}

TEST(Program, NeverPromotesDTypes) {
  const Program program;
  const Var x = program.Input("x", {}), wide = program.Input("wide", {}, DType::kFloat64);
  EXPECT_ERROR(x + wide, "X \"x\" is float32 and Y \"wide\" is float64; they must have one dtype");
  EXPECT_ERROR(program.Input("n", {}, DType::kInt32) * 0.5, "int32 cannot hold the value 0.5");
}

TEST(Program, AnErrorNamesTheOpTheLineAndTheValuesAndChangesNothing) {
  const Program program;
  const Var scores = program.Input("scores", {4, 16}), values = program.Input("values", {12, 16});
  const std::string before = ToString(program), line = std::to_string(__LINE__ + 1);
  const auto multiply = [&] { MatMul(scores, values); };
  EXPECT_ERROR(multiply(),
               "op 0 (matmul, made at program_test.cc:" + line +
                   "): X \"scores\" is [4, 16] and Y \"values\" is [12, 16]; X's last size "
                   "must equal Y's second to last. Did you mean to transpose Y?");
  EXPECT_ERROR(Where(scores, 1, values), "Condition \"scores\" is float32");
  EXPECT_EQ(ToString(program), before);
}

TEST(Program, AParameterNamedTwiceIsOne) {
  const Program program;
  const Var w = program.Parameter("w", {2}, Init::Constant(1));
  EXPECT_EQ(program.Parameter("w", {2}, Init::Constant(5)).id(), w.id());
  EXPECT_ERROR(program.Parameter("w", {3}, {}), "declared as float32 [2] and again as float32 [3]");
  EXPECT_ERROR(program.Input("w", {2}), "already in use");
}

TEST(Program, RefusesBadDeclarations) {
  const Program program;
  EXPECT_ERROR(program.Input("", {}), "needs a name");
  EXPECT_ERROR(program.Input("x", {-2}), "negative size");
  EXPECT_ERROR(program.Parameter("w", {-1}, {}), "known shape");
  EXPECT_ERROR(program.Parameter("w", {}, Init::Uniform(1, 0)), "not a distribution");
  EXPECT_ERROR(program.Parameter("w", {}, {}, DType::kInt64), "only floats can be trained");
  const Var y = program.Input("y", {});
  EXPECT_ERROR(Assign(y, y), "is not state");
  EXPECT_ERROR(Assign(program.State("s", {2}), y), "but its new value");
  EXPECT_ERROR(y + Program().Input("z", {}), "another program");
  EXPECT_ERROR(Var().shape(), "the Var is empty");
}

TEST(Program, ACopyTakesOnlyTheVarsThatItWasCopiedWith) {
  const Program program;
  const Var x = program.Constant(2, DType::kFloat32), before = -x;
  const Program copy = program.Clone();
  const Var after = x * x, twin = copy.var(before.name()) * copy.var(x.name());
  ASSERT_EQ(after.name(), twin.name());
  EXPECT_THAT(Executor(copy).Run({}, {before})[0], Holds(-2));
  EXPECT_ERROR(Executor(copy).Run({}, {after}), "belongs to another program");
}

TEST(Program, ARefusedRandomOpUsesNoStream) {
  const Program program, clean;
  EXPECT_ERROR(Apply(program, "uniform", {}, {{"shape", {-2}}}), "negative size");
  const auto draw = [](const Program& p) {
    return Executor(p).Run({}, {Apply(p, "uniform", {}, {{"shape", {3}}})})[0].ToVector();
  };
  EXPECT_EQ(draw(program), draw(clean));
}

TEST(Program, GivesFreshNames) {
  const Program program;
  program.State("layer_0.w", {});
  EXPECT_EQ(program.FreshName("layer"), "layer_1");
  EXPECT_EQ(program.FreshName("layer"), "layer_2");
}

class Sized : public BackendTest {};
ON_BOTH_BACKENDS(Sized);

TEST_P(Sized, ASizeTakesTheDTypeBesideIt) {
  const Var x = Input("x", {2, 4, 6, 8}, DType::kFloat64, Shape{-1});
  EXPECT_THAT(Eval(x / x.size(0)), Holds({0.5, 1, 1.5, 2}));
  EXPECT_THAT(Eval(Reshape(x, {x.size(0) / 2, -1})), Holds({{2, 4}, {6, 8}}));
  EXPECT_THAT(Eval(Apply("fill_constant", {ShapeOf(x)}, {{"value", 1}})), Holds({1, 1, 1, 1}));
}

TEST_P(Sized, ChecksShapesAgainOnceTheyAreKnown) {
  const Var a = Input("a", {1, 2}, DType::kFloat32, Shape{-1});
  const Var b = Input("b", {1, 2, 3}, DType::kFloat32, Shape{-1});
  EXPECT_ERROR(Eval(a + b), "X \"a\" is [2] and Y \"b\" is [3]");
}

}  // namespace
}  // namespace opgrad
