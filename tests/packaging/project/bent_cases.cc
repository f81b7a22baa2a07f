#include "opgrad/framework/testing/gtest/op_test.h"

namespace opgrad::testing {
namespace {

OPGRAD_TEST(Bent, HasTheKnownSlopes) {
  OpTest("bent")
      .Input("X", {0.0, 0.75})
      .Output("Out", {0.0, 0.875})
      .Grad("X", {1.0, 1.3})
      .CheckOutput()
      .CheckGrad();
}

}  // namespace
}  // namespace opgrad::testing
