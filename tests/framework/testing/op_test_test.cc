#include "opgrad/framework/testing/gtest/op_test.h"

#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include <set>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/testing/layouts.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/tests/framework/io/temporary_folder.h"

namespace opgrad::testing {
namespace {

Shape ShapeOfX(const OpInfo& op) { return op.shape("X"); }

OPGRAD_REGISTER_OP(square_with_wrong_gradient)
    .Input("X")
    .Output("Out")
    .Body([](Var x) { return x * x; })
    .Gradient([](Var dy, Var, Var x) { return dy * x * 2.02; });

OPGRAD_REGISTER_OP(square_with_wrong_second_order)
    .Input("X")
    .Output("Out")
    .Body([](Var x) { return x * x; })
    .Gradient([](Var dy, Var, Var x) { return dy * StopGradient(x) * 2; });

OPGRAD_REGISTER_OP(product_wrong_in_y)
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Body([](Var x, Var y) { return x * y; })
    .Gradient([](Var dy, Var, Var, Var y) { return Vars{dy * y, dy * y}; });

OPGRAD_REGISTER_OP(zeroes_its_input)
    .Input("X")
    .Output("Out")
    .Shape(ShapeOfX)
    .Kernel([]<typename T>(const KernelContext& k) {
      std::ranges::copy(k.Input<T>("X"), k.Output<T>("Out").begin());
      const_cast<T&>(k.Input<T>("X")[0]) = 0;
    });

// Gives the host's number times the count of threads.
OPGRAD_REGISTER_OP(count_threads)
    .Input("X")
    .Output("Out")
    .Shape(ShapeOfX)
    .Impure()
    .Kernel([]<typename T>(const KernelContext& k) {
      k.Output<T>("Out")[0] = k.Host<const int>("factor") * ThreadCount();
    });

OPGRAD_REGISTER_OP(float32_only).Input("X").Output("Out").Elementwise<DType::kFloat32>([](float x) {
  return x;
});

OpTest Product() { return OpTest("multiply").Input("X", {1.0, 2.0}).Input("Y", {3.0, 5.0}); }

OPGRAD_TEST(OpTest, PassesARightOperator) {
  Product().Output("Out", {3.0, 10.0}).CheckOutput().CheckGrad().CheckSecondOrder();
}

OPGRAD_TEST(OpTest, RunsInTheSettingOfItsCase) {
  const std::string name = ::testing::UnitTest::GetInstance()->current_test_info()->name();
  EXPECT_THAT(name, ::testing::EndsWith("/" + ToString(CurrentSetting())));
  const int factor = 10;
  OpTest("count_threads")
      .Input("X", 0.0)
      .Bind("factor", factor)
      .Output("Out", 10 * CurrentSetting().threads, CurrentSetting().dtype)
      .CheckOutput();
}

TEST(OpTest, TheMatrixHasEightDistinctSettings) {
  std::set<std::string> names;
  for (const Setting& setting : EverySetting()) names.insert(ToString(setting));
  EXPECT_EQ(names.size(), 8);
  EXPECT_TRUE(names.contains("reference_float64_1_thread"));
  EXPECT_TRUE(names.contains("cpu_float32_3_threads"));
}

TEST(OpTest, NamesAWrongElementTheSettingAndTheSeed) {
  const auto check = [] { Product().Output("Out", {3.0, 10.1}).CheckOutput(); };
  EXPECT_NONFATAL_FAILURE(check(), "[1]");
  EXPECT_NONFATAL_FAILURE(check(), "multiply on cpu_float32_1_thread");
  EXPECT_NONFATAL_FAILURE(check(), StrCat("seed ", DefaultSeed()));
  Product().Output("Out", {3.0, 10.1}).Within({.absolute = 0.2}).CheckOutput();
}

TEST(OpTest, ComparesShapesAndDTypesExactly) {
  EXPECT_NONFATAL_FAILURE(Product().Output("Out", {{3.0, 10.0}}).CheckOutput(),
                          "should be float32 [1, 2]");
  EXPECT_NONFATAL_FAILURE(Product().Output("Out", {3, 10}).CheckOutput(), "should be int64 [2]");
  EXPECT_NONFATAL_FAILURE(Product().Output("Out", Draw({3})).CheckOutput(),
                          "should be float32 [3]");
  Product().Output("Out", Draw({2})).CheckOutput();
}

OPGRAD_TEST(OpTest, ExpectsTheDTypeThatAnInputNames) {
  OpTest("negative").Input("X", {1, 2}, DType::kFloat64).Output("Out", {-1.0, -2.0}).CheckOutput();
}

// It runs this program again, with a seed at which it fails on purpose.
TEST(TestingMain, TakesTheSeedFromAFlagAndPrintsItOnFailure) {
  ASSERT_NE(DefaultSeed(), 8675309);
  const TemporaryFolder folder;
  const auto run = [&](std::string_view flag) {
    const std::string self = std::filesystem::canonical("/proc/self/exe");
    const std::string command = StrCat("'", self, "' --gtest_filter=TestingMain.* ", flag);
    EXPECT_NE(std::system(StrCat(command, " >'", folder / "printed", "' 2>&1").c_str()), 0);
    return ReadFile(folder / "printed");
  };
  EXPECT_THAT(run("--seed=8675309"), ::testing::HasSubstr("with --seed=8675309 --gtest_filter="));
  EXPECT_THAT(run("--seed=-1"), ::testing::HasSubstr("must be a whole number"));
}

TEST(OpTest, FailsWhereItWouldCheckNothing) {
  EXPECT_NONFATAL_FAILURE(Product().CheckOutput(), "nothing is expected");
  EXPECT_NONFATAL_FAILURE(OpTest("negative").Input("X", {1, 2}).CheckGrad(), "nothing to check");
}

TEST(OpTest, SuggestsMisspeltNames) {
  EXPECT_NONFATAL_FAILURE(OpTest("multiplyy").CheckGrad(), "multiply");
  EXPECT_NONFATAL_FAILURE(Product().Input("Z", 1.0).CheckGrad(), "no input \"Z\"");
  EXPECT_NONFATAL_FAILURE(Product().Output("out", 1.0).CheckOutput(), "Out");
  EXPECT_NONFATAL_FAILURE(Product().CheckGrad({.no_grad_set = {"W"}}), "no input \"W\"");
}

OPGRAD_TEST(OpTest, ComparesWithAReferenceFunction) {
  const auto scaled = [](double factor) {
    return [=](const std::vector<Tensor>& inputs) {
      std::vector<double> values = inputs[0].ToVector();
      for (double& value : values) value *= factor;
      return Tensor::FromVector(values, inputs[0].shape());
    };
  };
  OpTest test = OpTest("negative").Input("X", Draw({3, 4}));
  test.Reference(scaled(-1)).CheckOutput();
  EXPECT_NONFATAL_FAILURE(test.Reference(scaled(1)).CheckOutput(), "Out");
}

OPGRAD_TEST(OpTest, CatchesWrongDerivatives) {
  EXPECT_NONFATAL_FAILURE(OpTest("square_with_wrong_gradient").Input("X", Draw({5})).CheckGrad(),
                          "X");
  OpTest second = OpTest("square_with_wrong_second_order").Input("X", Draw({5})).CheckGrad();
  EXPECT_NONFATAL_FAILURE(second.CheckSecondOrder(), "X");
}

OPGRAD_TEST(OpTest, LeavesOutTheNoGradSet) {
  OpTest test = OpTest("product_wrong_in_y").Input("X", Draw({5})).Input("Y", Draw({5}));
  test.CheckGrad({.no_grad_set = {"Y"}});
  EXPECT_NONFATAL_FAILURE(test.CheckGrad({.no_grad_set = {"X"}}), "Y");
}

OPGRAD_TEST(OpTest, ComparesWithExpectedGradients) {
  Product().Grad("X", {3.0, 5.0}).CheckGrad();
  Product().OutputGrad("Out", {10.0, -1.0}).Grad("Y", {10.0, -2.0}).CheckGrad();
  EXPECT_NONFATAL_FAILURE(Product().Grad("Y", {1.0, 3.0}).CheckGrad(), "Y@GRAD");
}

OPGRAD_TEST(OpTest, TakesLists) {
  OpTest test = OpTest("add_n").Input("X", {1.0}).Input("X", {2.0}).Output("Out", {3.0});
  test.CheckOutput().CheckGrad({.no_grad_set = {"X[0]"}});
  EXPECT_NONFATAL_FAILURE(test.Grad("X", {1.0}).CheckGrad(), "X holds 2 variables");
}

TEST(OpTest, CatchesAChangedInput) {
  EXPECT_NONFATAL_FAILURE(
      OpTest("zeroes_its_input").Input("X", {1.0}).Output("Out", {1.0}).CheckOutput(),
      "the input X was changed");
}

TEST(OpTest, ChecksErrorsOfAddingAndOfRunning) {
  OpTest("multiply").Input("X", 1.0).CheckError("Y is missing");
  OpTest power = OpTest("pow").Input("X", 2).Input("Y", -1).CheckError("no negative power");
  EXPECT_NONFATAL_FAILURE(power.CheckError("overflow"), "but is: ");
  EXPECT_NONFATAL_FAILURE(Product().CheckError("overflow"), "but it ran");
}

TEST(OpTest, DoesNotApplyInADTypeThatTheOperatorLacks) {
  EXPECT_TRUE(Applies({.type = "float32_only"}, {.dtype = DType::kFloat32}));
  EXPECT_FALSE(Applies({.type = "float32_only"}, {.dtype = DType::kFloat64}));
  EXPECT_TRUE(Applies({.type = "logical_not"}, {.dtype = DType::kFloat64}));
}

TEST(Layouts, KeepTheValuesAndChangeTheStrides) {
  const Tensor tensor = RandomTensor({DType::kFloat32, {2, 3, 4}}, KeyOf(1));
  EXPECT_EQ(ToFortranOrder(tensor).strides(), Strides({1, 2, 6}));
  EXPECT_EQ(ToReversedWithGaps(tensor).strides(), Strides({-24, -8, -2}));
  EXPECT_TRUE(Identical(ToFortranOrder(tensor), tensor));
  EXPECT_TRUE(Identical(ToReversedWithGaps(tensor), tensor));
}

}  // namespace
}  // namespace opgrad::testing
