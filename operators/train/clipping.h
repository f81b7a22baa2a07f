#pragma once

#include "opgrad/framework/graph/apply.h"

// Both functions pass over empty Vars, and accept a mix of float dtypes, and keep an embedding's
// gradient sparse.
namespace opgrad {

// The 2-norm of all the gradients' elements together, as a float64 scalar.
Var GlobalNorm(const Vars& gradients);

// Each gradient times min(1, max_norm / (GlobalNorm + 1e-6)), as PyTorch's clip_grad_norm_.
Vars ClipByGlobalNorm(const Vars& gradients, double max_norm);

}  // namespace opgrad
