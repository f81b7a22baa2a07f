#pragma once

#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// The kernel of sparse_sgd_clipped and sparse_adagrad_clipped. It visits each row that Index names
// once, with the sum of its Rows.
Call BindRowUpdate(const KernelContext& k);

}  // namespace opgrad
