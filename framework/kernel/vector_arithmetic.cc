// The loops of vector_math.h that take an instruction or a few.

#include "opgrad/framework/kernel/vector_export.h"
#include "opgrad/framework/kernel/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/framework/kernel/vector_arithmetic.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

// Where Highway emulates rounding, a zero can come out with the wrong sign.
template <class V>
HWY_INLINE V KeepSign(V rounded, [[maybe_unused]] V x) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return rounded;
#else
  return hn::CopySign(rounded, x);
#endif
}

OPGRAD_DEFINE_LOOP(Add, kUnrolled, hn::Add(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Subtract, kUnrolled, hn::Sub(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Multiply, kUnrolled, hn::Mul(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Divide, 1, hn::Div(a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Negative, kUnrolled, hn::Neg(x), V x)
OPGRAD_DEFINE_LOOP(Abs, kUnrolled, hn::Abs(x), V x)
OPGRAD_DEFINE_LOOP(Sqrt, 1, hn::Sqrt(x), V x)
OPGRAD_DEFINE_LOOP(Floor, kUnrolled, KeepSign(hn::Floor(x), x), V x)
OPGRAD_DEFINE_LOOP(Ceil, kUnrolled, KeepSign(hn::Ceil(x), x), V x)
OPGRAD_DEFINE_LOOP(Trunc, kUnrolled, KeepSign(hn::Trunc(x), x), V x)
OPGRAD_DEFINE_LOOP(Round, kUnrolled, KeepSign(hn::Round(x), x), V x)
OPGRAD_DEFINE_LOOP(Maximum, kUnrolled, Maximum(d, a, b), V a, V b)
OPGRAD_DEFINE_LOOP(Minimum, kUnrolled, Minimum(d, a, b), V a, V b)

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

OPGRAD_EXPORT_LOOP(Add)
OPGRAD_EXPORT_LOOP(Subtract)
OPGRAD_EXPORT_LOOP(Multiply)
OPGRAD_EXPORT_LOOP(Divide)
OPGRAD_EXPORT_LOOP(Negative)
OPGRAD_EXPORT_LOOP(Abs)
OPGRAD_EXPORT_LOOP(Sqrt)
OPGRAD_EXPORT_LOOP(Floor)
OPGRAD_EXPORT_LOOP(Ceil)
OPGRAD_EXPORT_LOOP(Trunc)
OPGRAD_EXPORT_LOOP(Round)
OPGRAD_EXPORT_LOOP(Maximum)
OPGRAD_EXPORT_LOOP(Minimum)

}  // namespace opgrad
#endif
