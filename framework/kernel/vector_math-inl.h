// Math functions of float and double vectors, compiled once for each Highway target. They have the
// accuracy that vector_math.h states, and each lane's result depends on that lane alone.

#if defined(OPGRAD_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_VECTOR_MATH_INL_H_
#undef OPGRAD_VECTOR_MATH_INL_H_
#else
#define OPGRAD_VECTOR_MATH_INL_H_
#endif

#include "opgrad/framework/kernel/library_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {

using library::Acos;
using library::Acosh;
using library::Asin;
using library::Asinh;
using library::Atan;
using library::Atan2;
using library::Atanh;
using library::Cos;
using library::Cosh;
using library::Erf;
using library::Erfc;
using library::Exp;
using library::Expm1;
using library::Log;
using library::Log1p;
using library::Pow;
using library::Sin;
using library::Sinh;
using library::Tan;
using library::Tanh;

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
  const V e = Exp(d, hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), e, one), hn::Add(one, e));
}

template <class D, class V>
HWY_INLINE V Softplus(D d, V x) {
  return hn::Add(hn::Max(x, hn::Zero(d)), Log1p(d, Exp(d, hn::Neg(hn::Abs(x)))));
}

}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_VECTOR_MATH_INL_H_
