// The loops of vector_math.h for circular and hyperbolic functions, but for the activation tanh.

#include "opgrad/framework/kernel/vector_export.h"
#include "opgrad/framework/kernel/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/framework/kernel/vector_trigonometric.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <class D, class V>
HWY_INLINE V AtanhByLog(D d, V x) {
  const V a = hn::Abs(x), log = Log1p(d, hn::Div(hn::Add(a, a), hn::Sub(hn::Set(d, 1), a)));
  return hn::CopySign(hn::Mul(log, hn::Set(d, 0.5)), x);
}

OPGRAD_DEFINE_LOOP(Sin, 1, Sin(d, x), V x)
OPGRAD_DEFINE_LOOP(Cos, 1, Cos(d, x), V x)
OPGRAD_DEFINE_LOOP(Tan, 1, Tan(d, x), V x)
OPGRAD_DEFINE_LOOP(Asin, 1, Asin(d, x), V x)
OPGRAD_DEFINE_LOOP(Acos, 1, Acos(d, x), V x)
OPGRAD_DEFINE_LOOP(Atan, 1, Atan(d, x), V x)
OPGRAD_DEFINE_LOOP(Atan2, 1, Atan2(d, y, x), V y, V x)
OPGRAD_DEFINE_LOOP(Sinh, 1, Sinh(d, x), V x)
OPGRAD_DEFINE_LOOP(Cosh, 1, Cosh(d, x), V x)
OPGRAD_DEFINE_LOOP(Asinh, 1, Asinh(d, x), V x)
OPGRAD_DEFINE_LOOP(Acosh, 1, Acosh(d, x), V x)
OPGRAD_DEFINE_LOOP(Atanh, 1, AtanhByLog(d, x), V x)

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

OPGRAD_EXPORT_LOOP(Sin)
OPGRAD_EXPORT_LOOP(Cos)
OPGRAD_EXPORT_LOOP(Tan)
OPGRAD_EXPORT_LOOP(Asin)
OPGRAD_EXPORT_LOOP(Acos)
OPGRAD_EXPORT_LOOP(Atan)
OPGRAD_EXPORT_LOOP(Atan2)
OPGRAD_EXPORT_LOOP(Sinh)
OPGRAD_EXPORT_LOOP(Cosh)
OPGRAD_EXPORT_LOOP(Asinh)
OPGRAD_EXPORT_LOOP(Acosh)
OPGRAD_EXPORT_LOOP(Atanh)

}  // namespace opgrad
#endif
