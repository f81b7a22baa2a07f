#pragma once

#include "opgrad/framework/graph/var.h"

namespace opgrad::onnx {

// ONNX wants the logarithm of a probability near 1 to full relative precision, which only the sum
// of the other probabilities holds.
Var PreciseLogSoftmax(const Var& x, int64_t axis);

}  // namespace opgrad::onnx
