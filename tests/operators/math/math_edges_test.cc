#include "opgrad/operators/math/bits.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using MathEdgesTest = BackendTest;
ON_BOTH_BACKENDS(MathEdgesTest);

TEST_P(MathEdgesTest, PowHasGradientsAtABaseOfZero) {
  const Var base = Input("base", {0, 3}), exponent = Input("exponent", {2, 2});
  const Vars first = Grad(Sum(Pow(base, exponent)), {base, exponent});
  EXPECT_THAT(Eval(first[0]), Holds({0, 6}));
  EXPECT_THAT(Eval(first[1]), Holds({0, 9.88751}));
  EXPECT_THAT(Eval(Grad(Sum(first[0]), {base})[0]), Holds({2, 2}));
}

TEST_P(MathEdgesTest, WholePowersHaveEveryDerivativeAtZero) {
  const Var x = Input("x", 0), two = Input("two", 2);
  for (Var y : {Pow(x, 2), Pow(x, two)}) {
    for (int expected : {0, 2, 0, 0}) {
      y = Grad(y, {x})[0];
      EXPECT_THAT(Eval(y), Holds(expected));
    }
  }
}

TEST_P(MathEdgesTest, WhereSelectsPastNanInBothDirections) {
  const Var condition = Input("condition", {true, false}, DType::kBool);
  const Var a = Input("a", {1, NAN}), b = Input("b", {NAN, 2});
  const Var y = Where(condition, a, b);
  EXPECT_THAT(Eval(y), Holds({1, 2}));
  const Vars grads = Grad(y, {a, b}, {.grad_outputs = {Input("dy", {INFINITY, NAN})}});
  EXPECT_THAT(Eval(grads[0]), Holds({INFINITY, 0}));
  EXPECT_THAT(Eval(grads[1]), Holds({0, NAN}));
  EXPECT_THAT(Eval(Jvp(y, {a, b}, {a, b})[0]), Holds({1, 2}));
}

TEST_P(MathEdgesTest, RoundsToANarrowFormatAtBothOfItsEnds) {
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Var x =
        Input(ToString(dtype),
              {0x1p-25, -0x3p-25, 0x1.ffep-15, 65519.0, -65520.0, HUGE_VAL, double{NAN}}, dtype);
    EXPECT_THAT(Eval(RoundToFormat(x, "float16")),
                Holds({0.0, -0x1p-23, 0x1p-14, 65504.0, -HUGE_VAL, HUGE_VAL, double{NAN}}, 0));
    EXPECT_THAT(Eval(RoundToFormat(x, "float4e2m1")),
                Holds({0.0, 0.0, 0.0, 6.0, -6.0, 6.0, double{NAN}}, 0));
  }
}

TEST_P(MathEdgesTest, LogAndExpReachTheInfinities) {
  for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
    const Var x = Input(ToString(dtype), {0, 1000, -1000, INFINITY, -INFINITY, NAN}, dtype);
    EXPECT_THAT(Eval(Log(x)), Holds({-INFINITY, 6.907755, NAN, INFINITY, NAN, NAN}));
    EXPECT_THAT(Eval(Exp(x)), Holds({1, INFINITY, 0, INFINITY, 0, NAN}));
  }
}

TEST_P(MathEdgesTest, ExtremaKeepNanFromEitherSide) {
  const Var a = Input("a", {NAN, 1}), b = Input("b", {1, NAN});
  for (const Var& y : {Maximum(a, b), Minimum(a, b), Clip(a, b), Clip(a, 0, b)}) {
    EXPECT_THAT(Eval(y), Holds({NAN, NAN}));
  }
}

TEST_P(MathEdgesTest, IntegerDivisionRoundsDown) {
  const Var x = Input("x", {-9, 9}, DType::kInt64), y = Input("y", {4, -4}, DType::kInt64);
  EXPECT_THAT(Eval(FloorDivide(x, y)), Holds({-3, -3}));
  EXPECT_THAT(Eval(Remainder(x, y)), Holds({3, -3}));
}

TEST_P(MathEdgesTest, IntegerDivisionFailsWithAnErrorAndNoSignal) {
  for (const auto& [dtype, lowest] :
       {std::pair<DType, int64_t>{DType::kInt32, INT32_MIN}, {DType::kInt64, INT64_MIN}}) {
    const Var x = Input(ToString(dtype), lowest, dtype);
    EXPECT_ERROR(Eval(FloorDivide(x, 0)), "by zero");
    EXPECT_ERROR(Eval(Remainder(x, 0)), "by zero");
    EXPECT_ERROR(Eval(FloorDivide(x, -1)), "overflows");
    EXPECT_THAT(Eval(Remainder(x, -1)), Holds(0));
  }
}

}  // namespace
}  // namespace opgrad
