#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/math/math_loops.h"
#include "opgrad/operators/math/wrapping.h"

namespace opgrad {

OPGRAD_REGISTER_OP(abs)
    .Doc("The absolute value. The gradient at 0 is 0.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::abs(x); })
    .Elementwise<kIntegers>([](auto x) { return x > 0 ? Wrapping(x) : -Wrapping(x); })
    .Vectorized(vectorized::Abs)
    .Gradient([](Var dy, Var, Var x) { return dy * Sign(x); })
    .Example({{"X", {-1.5, 2.0}}}, {{"Out", {1.5, 2.0}}});

OPGRAD_REGISTER_OP(sign)
    .Doc("-1, 0 or 1 as x is negative, zero or positive. NaN stays NaN.")
    .Input("X")
    .Output("Out")
    .Elementwise<kNumbers>([]<typename T>(T x) { return x > 0    ? T{1}
                                                        : 0 >= x ? T(-(x != 0))
                                                                 : x; })
    .Vectorized(vectorized::Sign)
    .NotDifferentiable()
    .Example({{"X", {-1.5, 0.0, 2.0}}}, {{"Out", {-1.0, 0.0, 1.0}}});

}  // namespace opgrad
