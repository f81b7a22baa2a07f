#pragma once

#include "opgrad/framework/registry/registry.h"

namespace opgrad {

// Fills in what a record leaves to be derived, and throws if it cannot work. `forward` is the
// operator that a `_grad` record belongs to, whose slots and attributes it takes.
void CompleteRecord(OpRecord& record, const OpDef* forward);

// Throws if the kernels and samples of an OPGRAD_REGISTER_KERNEL cannot serve `def`.
void CheckAddition(const OpDef& def, const OpRecord& addition);

}  // namespace opgrad
