#include "opgrad/framework/graph/op.h"

namespace opgrad {

OPGRAD_REGISTER_OP(doubled)
    .Doc("2 * x.")
    .Input("X")
    .Output("Out")
    .Body([](Var x) { return 2 * x; })
    .Example({{"X", 1.5}}, {{"Out", 3.0}});

// It declines everything.
OPGRAD_REGISTER_KERNEL(matmul)
    .FastKernel([](const KernelContext&) { return Call(); })
    .Sample({{"X", Draw({1, 7})}, {"Y", Draw({7, 1})}});

}  // namespace opgrad
