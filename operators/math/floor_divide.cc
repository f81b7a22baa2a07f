#include <limits>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/division.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/math/math_loops.h"

namespace opgrad {

OPGRAD_REGISTER_OP(floor_divide)
    .Doc(
        "x / y, rounded down. For integers, a divisor of 0 or a result that overflows is an error.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kNumbers>([]<typename T>(T x, T y) {
      if constexpr (kIndices.contains(DTypeOf<T>())) {
        OPGRAD_REQUIRE(y != -1 || x != std::numeric_limits<T>::min(), x,
                       " divided by -1 overflows ", DTypeOf<T>(), ".");
      }
      return DivideDown(x, y).quotient;
    })
    .Vectorized(vectorized::FloorDivide)
    .NotDifferentiable()
    .Domain("Y", 1, 4)
    .Example({{"X", {-9, 9}}, {"Y", {4, -4}}}, {{"Out", {-3, -3}}})
    .Invalid({{"X", 1}, {"Y", 0}}, {}, "by zero");

OPGRAD_REGISTER_OP(remainder)
    .Doc(
        "x - floor_divide(x, y) * y, which has the sign of y. An integer divisor of 0 is an error.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kNumbers>([](auto x, auto y) { return DivideDown(x, y).remainder; })
    .Vectorized(vectorized::Remainder)
    .Gradient([](Var dy, Var, Var x, Var y) { return Vars{dy, -dy * FloorDivide(x, y)}; })
    .Domain("Y", 1, 4)
    .Example({{"X", {-9, 9}}, {"Y", {4, -4}}}, {{"Out", {3, -3}}})
    .Invalid({{"X", 1}, {"Y", 0}}, {}, "by zero");

}  // namespace opgrad
