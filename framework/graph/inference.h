#pragma once

#include <vector>

#include "opgrad/framework/registry/op_info.h"

namespace opgrad {

// `attrs` in their declared types. An unknown name or a bad value is an Error.
Attrs CheckAttrs(const OpDef& def, const Attrs& attrs);

// Checks the number and dtypes of the inputs, and that required attributes are there. Returns the
// types of the outputs by slot: from the shape rule, or else from the body.
std::vector<std::vector<TensorType>> InferOutputs(const OpInfo& op);

// The forward op that a grad op belongs to, without its outputs.
OpInfo ForwardOf(const OpInfo& grad);

// How many variables each output slot holds, where a rule or body gave `total`.
std::vector<size_t> OutputCounts(const OpInfo& op, size_t total);

}  // namespace opgrad
