#pragma once

#include "opgrad/framework/registry/kernel.h"
#include "opgrad/operators/reduce/fold_loops.h"

namespace opgrad {

// The cpu kernel of a Reduction of floats, or a max or min of bools, over any set of axes. It
// declines an empty X. The order of operations depends only on the shape, the thread count and the
// instruction set.
Call BindFastFold(const KernelContext& k, Fold fold);

}  // namespace opgrad
