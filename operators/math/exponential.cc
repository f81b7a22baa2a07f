#include <numbers>

#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {

OPGRAD_REGISTER_OP(sqrt)
    .Doc("The square root.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::sqrt(x); })
    .Vectorized(vectorized::Sqrt)
    .Gradient([](Var dy, Var y) { return dy / (2 * y); })
    .Domain("X", 0.5, 3)
    .Example({{"X", {0.0, 2.0, 9.0}}}, {{"Out", {0.0, 1.414214, 3.0}}});

OPGRAD_REGISTER_OP(rsqrt)
    .Doc("1 / sqrt(x).")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return 1 / std::sqrt(x); })
    .Vectorized(vectorized::Rsqrt)
    .Gradient([](Var dy, Var y) { return -0.5 * dy * y * y * y; })
    .Domain("X", 0.5, 3)
    .Example({{"X", {0.25, 2.0}}}, {{"Out", {2.0, 0.7071068}}});

OPGRAD_REGISTER_OP(exp)
    .Doc("e to the power x.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::exp(x); })
    .Vectorized(vectorized::Exp)
    .Gradient([](Var dy, Var y) { return dy * y; })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {0.3678794, 1.0, 7.389056}}});

OPGRAD_REGISTER_OP(expm1)
    .Doc("exp(x) - 1, accurate near 0.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::expm1(x); })
    .Vectorized(vectorized::Expm1)
    .Gradient([](Var dy, Var, Var x) { return dy * Exp(x); })
    .Example({{"X", {-1.0, 1e-10, 2.0}}}, {{"Out", {-0.6321206, 1e-10, 6.389056}}});

OPGRAD_REGISTER_OP(log)
    .Doc("The natural logarithm.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::log(x); })
    .Vectorized(vectorized::Log)
    .Gradient([](Var dy, Var, Var x) { return dy / x; })
    .Domain("X", 0.5, 3)
    .Example({{"X", {0.5, 1.0, 10.0}}}, {{"Out", {-0.6931472, 0.0, 2.302585}}});

OPGRAD_REGISTER_OP(log1p)
    .Doc("log(1 + x), accurate near 0.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::log1p(x); })
    .Vectorized(vectorized::Log1p)
    .Gradient([](Var dy, Var, Var x) { return dy / (1 + x); })
    .Domain("X", -0.5, 3)
    .Example({{"X", {-0.5, 1e-10, 2.0}}}, {{"Out", {-0.6931472, 1e-10, 1.098612}}});

OPGRAD_REGISTER_OP(erf)
    .Doc("The error function.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::erf(x); })
    .Vectorized(vectorized::Erf)
    .Gradient([](Var dy, Var, Var x) { return 2 * std::numbers::inv_sqrtpi * dy * Exp(-x * x); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.8427008, 0.0, 0.9953223}}});

OPGRAD_REGISTER_OP(erfc)
    .Doc("1 - erf(x), accurate for large x.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::erfc(x); })
    .Vectorized(vectorized::Erfc)
    .Gradient([](Var dy, Var, Var x) { return -2 * std::numbers::inv_sqrtpi * dy * Exp(-x * x); })
    .Example({{"X", {-1.0, 0.0, 5.0}}}, {{"Out", {1.842701, 1.0, 1.53746e-12}}});

}  // namespace opgrad
