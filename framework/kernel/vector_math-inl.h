// Math functions of float and double vectors, compiled once for each Highway target. They have the
// accuracy that vector_math.h states, and each lane's result depends on that lane alone.

#if defined(OPGRAD_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_VECTOR_MATH_INL_H_
#undef OPGRAD_VECTOR_MATH_INL_H_
#else
#define OPGRAD_VECTOR_MATH_INL_H_
#endif

#include <numbers>

#include "opgrad/framework/kernel/float_math-inl.h"
#include "opgrad/framework/kernel/library_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {

using fitted::AtLeast;
using fitted::AtMost;
using library::Acos;
using library::Acosh;
using library::Asin;
using library::Asinh;
using library::Atan;
using library::Atan2;
using library::Atanh;
using library::Cos;
using library::Cosh;
using library::Pow;
using library::Sin;
using library::Sinh;
using library::Tan;

// Defines a function that is fitted::Name where that can be used, and `otherwise` elsewhere.
#undef OPGRAD_PREFER_FLOAT_MATH
#define OPGRAD_PREFER_FLOAT_MATH(Name, otherwise) \
  template <class D, class V>                     \
  HWY_INLINE V Name(D d, V x) {                   \
    if constexpr (HWY_NATIVE_FMA) {               \
      return fitted::Name(d, x);                  \
    } else {                                      \
      return otherwise(d, x);                     \
    }                                             \
  }

OPGRAD_PREFER_FLOAT_MATH(Exp, library::Exp)
OPGRAD_PREFER_FLOAT_MATH(Expm1, library::Expm1)
OPGRAD_PREFER_FLOAT_MATH(Log, library::Log)
OPGRAD_PREFER_FLOAT_MATH(Log1p, library::Log1p)
OPGRAD_PREFER_FLOAT_MATH(Tanh, library::Tanh)
OPGRAD_PREFER_FLOAT_MATH(Erf, library::Erf)
OPGRAD_PREFER_FLOAT_MATH(Erfc, library::Erfc)

// Cheaper for a caller who knows that x <= 89, and that 0 <= x <= 1. Both pass NaN on.
OPGRAD_PREFER_FLOAT_MATH(BoundedExp, library::Exp)
OPGRAD_PREFER_FLOAT_MATH(BoundedLog1p, library::Log1p)

template <class D, class V>
HWY_INLINE V Exp2ByExp(D d, V x) {
  return Exp(d, hn::Mul(x, hn::Set(d, std::numbers::ln2)));
}

template <class D, class V>
HWY_INLINE V NormalTailByErfc(D d, V a) {
  return hn::Mul(Erfc(d, hn::Mul(a, hn::Set(d, std::numbers::sqrt2 / 2))), hn::Set(d, 0.5));
}

// float_math-inl.h gives their ranges.
OPGRAD_PREFER_FLOAT_MATH(BoundedExp2, Exp2ByExp)
OPGRAD_PREFER_FLOAT_MATH(NormalTail, NormalTailByErfc)

// Highway's Max and Min treat NaN differently on each target.
template <class D, class V>
HWY_INLINE V Maximum(D, V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
}

template <class D, class V>
HWY_INLINE V Minimum(D, V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
}

template <class D, class V>
HWY_INLINE V Rsqrt(D d, V x) {
  return hn::Div(hn::Set(d, 1), hn::Sqrt(x));
}

// Both signs go through exp(-|x|), which cannot overflow.
template <class D, class V>
HWY_INLINE V Sigmoid(D d, V x) {
  const V one = hn::Set(d, 1);
  const V e = BoundedExp(d, hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), e, one), hn::Add(one, e));
}

template <class D, class V>
HWY_INLINE V Softplus(D d, V x) {
  return hn::Add(hn::Max(x, hn::Zero(d)), BoundedLog1p(d, BoundedExp(d, hn::Neg(hn::Abs(x)))));
}

}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_VECTOR_MATH_INL_H_
