#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/math/wrapping.h"

namespace opgrad {

OPGRAD_REGISTER_OP(add)
    .Doc("x + y. Integers wrap around.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kNumbers>([](auto x, auto y) { return Wrapping(x) + Wrapping(y); })
    .Vectorized(vectorized::Add)
    .Gradient([](Var dy) { return Vars{dy, dy}; })
    .Example({{"X", {{1.0}, {2.0}}}, {"Y", {10.0, 20.0}}}, {{"Out", {{11.0, 21.0}, {12.0, 22.0}}}})
    .Invalid({{"X", Draw({2, 3})}, {"Y", Draw({2})}}, {}, "must be equal or 1");

OPGRAD_REGISTER_OP(subtract)
    .Doc("x - y. Integers wrap around.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kNumbers>([](auto x, auto y) { return Wrapping(x) - Wrapping(y); })
    .Vectorized(vectorized::Subtract)
    .Gradient([](Var dy) { return Vars{dy, -dy}; })
    .Example({{"X", {5.0, 3.0}}, {"Y", 1.0}}, {{"Out", {4.0, 2.0}}});

OPGRAD_REGISTER_OP(multiply)
    .Doc("x * y. Integers wrap around.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kNumbers>([](auto x, auto y) { return Wrapping(x) * Wrapping(y); })
    .Vectorized(vectorized::Multiply)
    .Rewrite([](Var x, Var y) {
      return UniformValue(y) == 1 ? x : UniformValue(x) == 1 ? y : Var();
    })
    .Gradient([](Var dy, Var, Var x, Var y) { return Vars{dy * y, dy * x}; })
    .Example({{"X", {5.0, 3.0}}, {"Y", 2.0}}, {{"Out", {10.0, 6.0}}});

OPGRAD_REGISTER_OP(divide)
    .Doc("x / y. For integers, see floor_divide.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise([](auto x, auto y) { return x / y; })
    .Vectorized(vectorized::Divide)
    .Gradient([](Var dy, Var out, Var, Var y) { return Vars{dy / y, -(dy / y) * out}; })
    .Domain("Y", 0.5, 2)
    .Example({{"X", {5.0, 3.0}}, {"Y", 2.0}}, {{"Out", {2.5, 1.5}}});

OPGRAD_REGISTER_OP(negative)
    .Doc("-x. Integers wrap around.")
    .Input("X")
    .Output("Out")
    .Elementwise<kNumbers>([](auto x) { return -Wrapping(x); })
    .Vectorized(vectorized::Negative)
    .Rewrite([](Var x) {
      const auto inner = ProducerOf(x, "negative");
      return inner ? inner->Input("X") : Var();
    })
    .Gradient([](Var dy) { return -dy; })
    .Example({{"X", {1.0, -2.0}}}, {{"Out", {-1.0, 2.0}}});

OPGRAD_REGISTER_OP(square)
    .Doc("x * x.")
    .Input("X")
    .Output("Out")
    .Accepts(kNumbers)
    .Body([](Var x) { return x * x; })
    .Gradient([](Var dy, Var, Var x) { return 2 * dy * x; })
    .Example({{"X", {3.0, -2.0}}}, {{"Out", {9.0, 4.0}}});

OPGRAD_REGISTER_OP(reciprocal)
    .Doc("1 / x.")
    .Input("X")
    .Output("Out")
    .Body([](Var x) { return 1 / x; })
    .Domain("X", 0.5, 2)
    .Example({{"X", {4.0, -2.0}}}, {{"Out", {0.25, -0.5}}});

}  // namespace opgrad
