#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/operators.h"

namespace opgrad {

OPGRAD_REGISTER_OP(mish)
    .Doc("x * tanh(softplus(x)), element by element.")
    .Input("X")
    .Output("Out")
    .Body([](Var x) { return x * Tanh(Softplus(x)); })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.303401, 0.0, 1.943959}}});

}  // namespace opgrad
