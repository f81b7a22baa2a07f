#include "opgrad/framework/graph/op.h"

namespace opgrad {

// Records are admitted in order of type, so one of these comes before the duplicate and one after.
OPGRAD_REGISTER_OP(before_the_duplicate).Input("X").Output("Out").View();
OPGRAD_REGISTER_OP(exp).Input("X").Output("Out").View();
OPGRAD_REGISTER_OP(past_the_duplicate).Input("X").Output("Out").View();

OPGRAD_REGISTER_KERNEL(gemm).FastKernel([](const KernelContext&) { return Call(); });

}  // namespace opgrad
