#pragma once

#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// The FastKernel of blend_pixels, or of its grad op.
Call BindBlend(const KernelContext& k);

}  // namespace opgrad
