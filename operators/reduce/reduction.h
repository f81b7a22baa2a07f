#pragma once

#include "opgrad/framework/graph/op.h"

// What reductions share. Each has the input X, and the attributes `axis` and `keepdims`.
namespace opgrad {

// Declares those, and the output Out.
void Reduction(OpBuilder& record);

// Samples that reach each way of walking the axes, and an invalid use.
void ReductionSamples(OpBuilder& record);

std::vector<int64_t> ReducedAxes(const OpInfo& op);

// For a reduction that has no identity: an Error if a reduced axis is empty.
void RequireElements(const OpInfo& op);

// X's shape with each reduced axis as 1.
Shape KeptShape(const OpInfo& op);

Shape ReducedShape(const OpInfo& op);

// How many elements of X go into each result, as a scalar of its dtype.
Var ReducedCount(const OpContext& op);

// A result or its gradient with the reduced axes as 1, so that it broadcasts against X.
Var KeepAxes(const OpContext& op, const Var& reduced);

}  // namespace opgrad
