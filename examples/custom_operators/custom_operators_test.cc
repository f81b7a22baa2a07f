#include <cmath>

#include "mesh.h"
#include "opgrad/framework/testing/gradient_check.h"
#include "opgrad/framework/testing/gtest/op_test.h"
#include "opgrad/framework/testing/op_check.h"
#include "opgrad/opgrad.h"

namespace opgrad::testing {
namespace {

OPGRAD_TEST(Mish, HasTheKnownSlopeAtZero) {
  OpTest("mish")
      .Input("X", {0.0, 30.0})
      .Output("Out", {0.0, 30.0})
      .Grad("X", {0.6, 1.0})
      .CheckOutput()
      .CheckGrad()
      .CheckSecondOrder();
}

TEST(Mish, HasTheRightGradientsInsideAModel) {
  const Tensor values = Tensor::Of({{0.3, -1.2, 0.8}, {1.5, 0.1, -0.6}});
  const auto model = [](Var x) { return Dropout(Apply("mish", {Linear(x, 6, "fc")})); };
  const CheckResult result = CheckBackward(model, {{"x", values}});  // Also checks fc.w and fc.b.
  EXPECT_TRUE(result) << result;
}

OPGRAD_TEST(LambertW, InvertsWTimesExpW) {
  OpTest("lambert_w")
      .Input("X", {1e-3 * std::exp(1e-3), 2 * std::exp(2.0), 80 * std::exp(80.0)})
      .Output("Out", {1e-3, 2.0, 80.0})
      .CheckOutput();
}

OPGRAD_TEST(SmallBmm, MultipliesEachPair) {
  OpTest("bmm")
      .Input("X", {{{1.0, 2.0}, {3.0, 4.0}}})
      .Input("Y", {{{5.0, 6.0}, {7.0, 8.0}}})
      .Output("Out", {{{19.0, 22.0}, {43.0, 50.0}}})
      .CheckOutput();
}

TEST(Diffusion, PassesTheChecksOfItsRecord) {
  const host::Mesh triangle{.cells = 3, .faces = {{0, 1}, {1, 2}, {2, 0}}};
  const OpReport report = CheckOperator("diffusion", OpCheckOptions().Bind("mesh", triangle));
  EXPECT_TRUE(report) << report;
}

OPGRAD_TEST(Diffusion, HasTheAdjointOfItsStencil) {
  const host::Mesh square{.cells = 4, .faces = {{0, 1}, {1, 2}, {2, 3}, {3, 0}, {0, 2}}};
  OpTest("diffusion")
      .Bind("mesh", square)
      .Input("U", Draw({4}))
      .Input("K", Draw({4}, 0.5, 2))
      .CheckGrad()
      .CheckGrad({.no_grad_set = {"U"}});
}

}  // namespace
}  // namespace opgrad::testing
