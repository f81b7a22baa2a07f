#include "opgrad/framework/graph/op.h"

namespace opgrad {

OPGRAD_REGISTER_OP(logical_and)
    .Doc("Whether both x and y are true.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<DType::kBool>([](bool x, bool y) -> bool { return x & y; })
    .NotDifferentiable()
    .Example({{"X", {false, true, true}}, {"Y", {false, false, true}}},
             {{"Out", {false, false, true}}});

OPGRAD_REGISTER_OP(logical_or)
    .Doc("Whether x or y is true.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<DType::kBool>([](bool x, bool y) -> bool { return x | y; })
    .NotDifferentiable()
    .Example({{"X", {false, true, true}}, {"Y", {false, false, true}}},
             {{"Out", {false, true, true}}});

OPGRAD_REGISTER_OP(logical_xor)
    .Doc("Whether exactly one of x and y is true.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<DType::kBool>([](bool x, bool y) -> bool { return x != y; })
    .NotDifferentiable()
    .Example({{"X", {false, true, true}}, {"Y", {false, false, true}}},
             {{"Out", {false, true, false}}});

OPGRAD_REGISTER_OP(logical_not)
    .Doc("Whether x is false.")
    .Input("X")
    .Output("Out")
    .Elementwise<DType::kBool>([](bool x) { return !x; })
    .NotDifferentiable()
    .Example({{"X", {false, true}}}, {{"Out", {true, false}}});

}  // namespace opgrad
