#pragma once

#include "opgrad/framework/graph/var.h"
#include "opgrad/operators/linalg/subscripts.h"

namespace opgrad {

// The einsum of `xs`, whose sizes are all known, made of sums, products and transposes.
Var Contract(const Subscripts& subscripts, const Vars& xs);

}  // namespace opgrad
