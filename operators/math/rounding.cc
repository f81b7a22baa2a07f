#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"

namespace opgrad {

OPGRAD_REGISTER_OP(floor)
    .Doc("The largest whole number that is not above x.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::floor(x); })
    .Vectorized(vectorized::Floor)
    .NotDifferentiable()
    .Example({{"X", {-1.5, 0.5, 2.7}}}, {{"Out", {-2.0, 0.0, 2.0}}});

OPGRAD_REGISTER_OP(ceil)
    .Doc("The smallest whole number that is not below x.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::ceil(x); })
    .Vectorized(vectorized::Ceil)
    .NotDifferentiable()
    .Example({{"X", {-1.5, 0.5, 2.7}}}, {{"Out", {-1.0, 1.0, 3.0}}});

OPGRAD_REGISTER_OP(trunc)
    .Doc("x without its fraction.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::trunc(x); })
    .Vectorized(vectorized::Trunc)
    .NotDifferentiable()
    .Example({{"X", {-1.5, 0.5, 2.7}}}, {{"Out", {-1.0, 0.0, 2.0}}});

OPGRAD_REGISTER_OP(round)
    .Doc("The nearest whole number. A half goes to the even one.")
    .Input("X")
    .Output("Out")
    .Elementwise([](auto x) { return std::nearbyint(x); })
    .Vectorized(vectorized::Round)
    .NotDifferentiable()
    .Example({{"X", {-1.5, 0.5, 2.7}}}, {{"Out", {-2.0, 0.0, 3.0}}});

}  // namespace opgrad
