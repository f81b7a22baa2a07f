// The loops of vector_math.h for exponentials, logarithms, powers and erfc.

#include "opgrad/framework/kernel/vector_export.h"
#include "opgrad/framework/kernel/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/framework/kernel/vector_exponential.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

OPGRAD_DEFINE_LOOP(Exp, kUnrolled, Exp(d, x), V x)
OPGRAD_DEFINE_LOOP(Expm1, 1, Expm1(d, x), V x)
OPGRAD_DEFINE_LOOP(Log, 1, Log(d, x), V x)
OPGRAD_DEFINE_LOOP(Log1p, 1, Log1p(d, x), V x)
OPGRAD_DEFINE_LOOP(Pow, 1, Pow(d, x, y), V x, V y)
OPGRAD_DEFINE_LOOP(Rsqrt, 1, Rsqrt(d, x), V x)
OPGRAD_DEFINE_LOOP(Erfc, 1, Erfc(d, x), V x)

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

OPGRAD_EXPORT_LOOP(Exp)
OPGRAD_EXPORT_LOOP(Expm1)
OPGRAD_EXPORT_LOOP(Log)
OPGRAD_EXPORT_LOOP(Log1p)
OPGRAD_EXPORT_LOOP(Pow)
OPGRAD_EXPORT_LOOP(Rsqrt)
OPGRAD_EXPORT_LOOP(Erfc)

}  // namespace opgrad
#endif
