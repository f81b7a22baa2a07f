// The loops of vector_math.h that activations are made of.

#include "opgrad/framework/kernel/vector_export.h"
#include "opgrad/framework/kernel/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/framework/kernel/vector_activation.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

OPGRAD_DEFINE_LOOP(Tanh, kUnrolled, Tanh(d, x), V x)
OPGRAD_DEFINE_LOOP(Sigmoid, kUnrolled, Sigmoid(d, x), V x)
OPGRAD_DEFINE_LOOP(Softplus, kUnrolled, Softplus(d, x), V x)
OPGRAD_DEFINE_LOOP(Erf, kUnrolled, Erf(d, x), V x)

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

OPGRAD_EXPORT_LOOP(Tanh)
OPGRAD_EXPORT_LOOP(Sigmoid)
OPGRAD_EXPORT_LOOP(Softplus)
OPGRAD_EXPORT_LOOP(Erf)

}  // namespace opgrad
#endif
