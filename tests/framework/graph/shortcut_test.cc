#include <gmock/gmock.h>

#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

// The two ways differ, as real ones must not, so that a result shows which was taken.
class ShortcutTest : public BackendTest {
 protected:
  Var x_ = Input("x", {1.0, 2.0}, DType::kFloat32, Shape{-1});
  Var between_ = 2 * x_;
  Var y_ = Apply("shortcut", {10 * x_, 3 * between_, between_});
};

TEST_P(ShortcutTest, TakesTheFastWay) {
  EXPECT_THAT(Eval(y_), Holds({10, 20}));
  EXPECT_THAT(Eval(between_), Holds({2, 4}));
  EXPECT_THAT(Eval(Grad(Sum(y_), {x_})[0]), Holds({10, 10}));
}

TEST_P(ShortcutTest, AFeedOnTheLongWayCounts) {
  feeds_ = {{between_, Tensor::Of({5, 6, 7})}};
  EXPECT_THAT(Eval(y_), Holds({15, 18, 21}));
}

TEST_P(ShortcutTest, AGradientReachesTheLongWay) {
  const Vars gradients = Grad(Sum(y_), {between_, x_});
  EXPECT_THAT(Eval(gradients[0]), Holds({3, 3}));
  EXPECT_THAT(Eval(gradients[1]), Holds({6, 6}));
  EXPECT_THAT(Eval(Grad(Sum(y_), {between_})[0]), Holds({3, 3}));
}

TEST_P(ShortcutTest, AGradientIsStoppedOnTheLongWay) {
  EXPECT_THAT(Eval(Grad(Sum(y_), {x_}, {.no_grad_set = {between_}})[0]), Holds({0, 0}));
  between_.set_stop_gradient(true);
  EXPECT_THAT(Eval(Grad(Sum(y_), {x_})[0]), Holds({0, 0}));
}

ON_BOTH_BACKENDS(ShortcutTest);

}  // namespace
}  // namespace opgrad
