#pragma once

#include <functional>
#include <initializer_list>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/optimizer/update_loops.h"

// What the optimizers' operators share.
namespace opgrad {

// Declares the inputs Param, Grad, LearningRate and `moments`; and, for Param and each moment, the
// output `<name>Out`, which may replace it in place.
void DeclareUpdate(OpBuilder& record, std::initializer_list<std::string_view> moments);

// Declares the attribute `weight_decay` that DecayedGradient applies.
void WeightDecay(OpBuilder& record);

Var DecayedGradient(const OpContext& op);

// The kernel of such an operator. `adjust`, if given, changes the coefficients in each run, once
// their rate is that run's.
Call BindUpdate(const KernelContext& k, UpdateRule rule, const UpdateCoefficients& coefficients,
                const std::function<void(UpdateCoefficients&)>& adjust = {});

}  // namespace opgrad
