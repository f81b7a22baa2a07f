#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {

OPGRAD_REGISTER_OP(sinh)
    .Doc("The hyperbolic sine.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::sinh(x); })
    .Vectorized(vectorized::Sinh)
    .Gradient([](Var dy, Var, Var x) { return dy * Cosh(x); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-1.175201, 0.0, 3.62686}}});

OPGRAD_REGISTER_OP(cosh)
    .Doc("The hyperbolic cosine.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::cosh(x); })
    .Vectorized(vectorized::Cosh)
    .Gradient([](Var dy, Var, Var x) { return dy * Sinh(x); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {1.543081, 1.0, 3.762196}}});

OPGRAD_REGISTER_OP(tanh)
    .Doc("The hyperbolic tangent.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::tanh(x); })
    .Vectorized(vectorized::Tanh)
    .Gradient([](Var dy, Var y) { return dy * (1 - y * y); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.7615942, 0.0, 0.9640276}}});

OPGRAD_REGISTER_OP(asinh)
    .Doc("The inverse hyperbolic sine.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::asinh(x); })
    .Vectorized(vectorized::Asinh)
    .Gradient([](Var dy, Var, Var x) { return dy * Rsqrt(x * x + 1); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.8813736, 0.0, 1.443635}}});

OPGRAD_REGISTER_OP(acosh)
    .Doc("The inverse hyperbolic cosine.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::acosh(x); })
    .Vectorized(vectorized::Acosh)
    .Gradient([](Var dy, Var, Var x) { return dy * Rsqrt((x - 1) * (x + 1)); })
    .Domain("X", 1.2, 4)
    .Example({{"X", {1.5, 3.0}}}, {{"Out", {0.9624237, 1.762747}}});

OPGRAD_REGISTER_OP(atanh)
    .Doc("The inverse hyperbolic tangent.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::atanh(x); })
    .Vectorized(vectorized::Atanh)
    .Gradient([](Var dy, Var, Var x) { return dy / ((1 - x) * (1 + x)); })
    .Domain("X", -0.9, 0.9)
    .Example({{"X", {-0.5, 0.0, 0.8}}}, {{"Out", {-0.5493061, 0.0, 1.098612}}});

}  // namespace opgrad
