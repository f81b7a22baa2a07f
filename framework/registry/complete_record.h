#pragma once

#include "opgrad/framework/registry/registry.h"

namespace opgrad {

// Fills in what a record leaves to be derived, and throws if it cannot work. `forward` is the
// operator that a `_grad` record belongs to, whose slots and attributes it takes.
void CompleteRecord(OpRecord& record, const OpDef* forward);

// Throws if `kernels` cannot serve `def`.
void CheckKernels(const OpDef& def, const std::vector<KernelDef>& kernels);

}  // namespace opgrad
