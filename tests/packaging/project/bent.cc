#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {

OPGRAD_REGISTER_OP(bent)
    .Doc("x + (sqrt(x * x + 1) - 1) / 2, element by element.")
    .Input("X")
    .Output("Out")
    .Body([](Var x) { return x + (Sqrt(x * x + 1) - 1) / 2; })
    .Example({{"X", {-0.75, 0.0, 2.4}}}, {{"Out", {-0.625, 0.0, 3.2}}});

}  // namespace opgrad
