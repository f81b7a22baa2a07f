#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {

OPGRAD_REGISTER_OP(sin)
    .Doc("The sine of x radians.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::sin(x); })
    .Vectorized(vectorized::Sin)
    .Gradient([](Var dy, Var, Var x) { return dy * Cos(x); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.841471, 0.0, 0.9092974}}});

OPGRAD_REGISTER_OP(cos)
    .Doc("The cosine of x radians.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::cos(x); })
    .Vectorized(vectorized::Cos)
    .Gradient([](Var dy, Var, Var x) { return -dy * Sin(x); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {0.5403023, 1.0, -0.4161468}}});

OPGRAD_REGISTER_OP(tan)
    .Doc("The tangent of x radians.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::tan(x); })
    .Vectorized(vectorized::Tan)
    .Gradient([](Var dy, Var y) { return dy * (1 + y * y); })
    .Domain("X", -1.2, 1.2)
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-1.557408, 0.0, -2.18504}}});

OPGRAD_REGISTER_OP(asin)
    .Doc("The inverse sine, in radians.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::asin(x); })
    .Vectorized(vectorized::Asin)
    .Gradient([](Var dy, Var, Var x) { return dy * Rsqrt((1 - x) * (1 + x)); })
    .Domain("X", -0.9, 0.9)
    .Example({{"X", {-0.5, 0.0, 0.8}}}, {{"Out", {-0.5235988, 0.0, 0.9272952}}});

OPGRAD_REGISTER_OP(acos)
    .Doc("The inverse cosine, in radians.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::acos(x); })
    .Vectorized(vectorized::Acos)
    .Gradient([](Var dy, Var, Var x) { return -dy * Rsqrt((1 - x) * (1 + x)); })
    .Domain("X", -0.9, 0.9)
    .Example({{"X", {-0.5, 0.0, 0.8}}}, {{"Out", {2.094395, 1.570796, 0.6435011}}});

OPGRAD_REGISTER_OP(atan)
    .Doc("The inverse tangent, in radians.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::atan(x); })
    .Vectorized(vectorized::Atan)
    .Gradient([](Var dy, Var, Var x) { return dy / (1 + x * x); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.7853982, 0.0, 1.107149}}});

OPGRAD_REGISTER_OP(atan2)
    .Doc("The angle of the point (x, y), from -pi to pi. The gradient at the origin is 0.")
    .Input("Y")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto y, auto x) { return std::atan2(y, x); })
    .Vectorized(vectorized::Atan2)
    .Gradient([](Var dangle, Var, Var y, Var x) {
      const Var squared = x * x + y * y;
      const Var at_origin = Equal(squared, 0);  // Where higher derivatives are 0 too.
      const Var scale = Where(at_origin, 0, dangle) / Where(at_origin, 1, squared);
      return Vars{scale * x, -scale * y};
    })
    .Domain("Y", 0.3, 2)
    .Example({{"Y", {1.0, -1.0}}, {"X", {1.0, -1.0}}}, {{"Out", {0.7853982, -2.356194}}});

}  // namespace opgrad
