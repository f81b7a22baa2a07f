#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"

namespace opgrad {

OPGRAD_REGISTER_OP(equal)
    .Doc("x == y, as bool. NaN equals nothing.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kAnyDType>([](auto x, auto y) { return x == y; })
    .Vectorized(vectorized::Equal)
    .NotDifferentiable()
    .Example({{"X", {1.0, 2.0, 3.0}}, {"Y", 2.0}}, {{"Out", {false, true, false}}});

OPGRAD_REGISTER_OP(not_equal)
    .Doc("x != y, as bool. NaN differs from everything.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kAnyDType>([](auto x, auto y) { return x != y; })
    .Vectorized(vectorized::NotEqual)
    .NotDifferentiable()
    .Example({{"X", {1.0, 2.0, 3.0}}, {"Y", 2.0}}, {{"Out", {true, false, true}}});

OPGRAD_REGISTER_OP(less)
    .Doc("x < y, as bool.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kAnyDType>([](auto x, auto y) { return x < y; })
    .Vectorized(vectorized::Less)
    .NotDifferentiable()
    .Example({{"X", {1.0, 2.0, 3.0}}, {"Y", 2.0}}, {{"Out", {true, false, false}}});

OPGRAD_REGISTER_OP(less_equal)
    .Doc("x <= y, as bool.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kAnyDType>([](auto x, auto y) { return x <= y; })
    .Vectorized(vectorized::LessEqual)
    .NotDifferentiable()
    .Example({{"X", {1.0, 2.0, 3.0}}, {"Y", 2.0}}, {{"Out", {true, true, false}}});

OPGRAD_REGISTER_OP(greater)
    .Doc("x > y, as bool.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kAnyDType>([](auto x, auto y) { return x > y; })
    .Vectorized(vectorized::Greater)
    .NotDifferentiable()
    .Example({{"X", {1.0, 2.0, 3.0}}, {"Y", 2.0}}, {{"Out", {false, false, true}}});

OPGRAD_REGISTER_OP(greater_equal)
    .Doc("x >= y, as bool.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kAnyDType>([](auto x, auto y) { return x >= y; })
    .Vectorized(vectorized::GreaterEqual)
    .NotDifferentiable()
    .Example({{"X", {1.0, 2.0, 3.0}}, {"Y", 2.0}}, {{"Out", {false, true, true}}});

OPGRAD_REGISTER_OP(isnan)
    .Doc("Whether x is NaN.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::isnan(x); })
    .NotDifferentiable()
    .Example({{"X", {1.0, -INFINITY, NAN}}}, {{"Out", {false, false, true}}});

OPGRAD_REGISTER_OP(isinf)
    .Doc("Whether x is infinite.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::isinf(x); })
    .NotDifferentiable()
    .Example({{"X", {1.0, -INFINITY, NAN}}}, {{"Out", {false, true, false}}});

OPGRAD_REGISTER_OP(isfinite)
    .Doc("Whether x is neither infinite nor NaN.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::isfinite(x); })
    .NotDifferentiable()
    .Example({{"X", {1.0, -INFINITY, NAN}}}, {{"Out", {true, false, false}}});

}  // namespace opgrad
