#pragma once

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

class OpContext;

struct GradOptions {
  // The gradient that each output starts with. An output of one element may have none, for 1.
  Vars grad_outputs;

  // No gradient flows to or through these.
  Vars no_grad_set;

  // Whether an input that no output depends on gets zeros, or else an empty Var.
  bool zeros_if_unused = true;
};

// Appends the backward ops that lead from `outputs` (a Var or a list) to `inputs`, which may be any
// float variables, and returns a gradient for each input, named `<input>@GRAD`. Gradients are
// ordinary variables, so calling it on them gives the next order. If it throws, the program is
// unchanged.
Vars Grad(const Operands& outputs, const Vars& inputs, const GradOptions& options = {});

// Forward mode: the change of each output as the inputs move along `tangents`.
Vars Jvp(const Operands& outputs, const Vars& inputs, const Vars& tangents);

// The Body of a `<type>_grad` operator that has a FastKernel: the gradient of `<type>`'s own body.
// The kernel then serves first order, and this every higher one. It recomputes what the forward op
// saved, since those values depend on the inputs too, so no input may be kNotInGradient.
Vars GradientOfBody(const OpContext& grad);

}  // namespace opgrad
