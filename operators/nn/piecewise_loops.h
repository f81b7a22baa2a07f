#pragma once

#include "opgrad/framework/kernel/vector_math.h"

// Loops like those of vector_math.h for functions made of straight or parabolic pieces. Their
// bodies would take a pass for each comparison and each choice.
namespace opgrad::vectorized {

ElementLoop HardSigmoid(DType dtype);
ElementLoop HardSwish(DType dtype);
ElementLoop HardSwishSlope(DType dtype);

// An ElementLoop of a function that has a setting.
using SettingLoop = void (*)(double setting, const void* const* inputs, void* output,
                             int64_t count);

SettingLoop LeakyRelu(DType dtype);  // The setting is the negative slope.
SettingLoop Huber(DType dtype);      // Of x and target. The setting is delta.

}  // namespace opgrad::vectorized
