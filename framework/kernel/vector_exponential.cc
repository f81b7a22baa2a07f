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

// a^y for float32 numbers that are held in doubles, where a >= 0.
template <class D, class V>
HWY_INLINE V PowOfFloats(D d, V a, V y) {
  const auto k = fitted::CenteredExponent(d, a);
  const V m = fitted::RemoveExponent(d, a, k), one = hn::Set(d, 1);
  // log(m) = 2 atanh(s), whose series is short, since |s| < 0.18.
  const V s = hn::Div(hn::Sub(m, one), hn::Add(m, one));
  constexpr double kSeries[] = {2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13};
  const V exponent = hn::Mul(hn::ConvertTo(d, k), hn::Set(d, std::numbers::ln2 * 0x1p-52));
  V log = hn::MulAdd(s, fitted::Polynomial(d, hn::Mul(s, s), kSeries), exponent);
  log = hn::IfThenElse(hn::Eq(a, hn::Zero(d)), hn::Neg(hn::Inf(d)), log);
  log = hn::IfThenElse(hn::Lt(a, hn::Inf(d)), log, a);
  return Exp(d, hn::Mul(y, log));
}

// Doubles have digits to spare, so float32 needs none of the library's two-part arithmetic.
template <class D, class V>
HWY_INLINE V FastPow(D d, V x, V y) {
  if constexpr (HWY_NATIVE_FMA && std::is_same_v<hn::TFromD<D>, float>) {
    constexpr hn::Half<D> half;
    constexpr hn::Repartition<double, D> wide;
    const V a = hn::Abs(x), one = hn::Set(d, 1), halved = hn::Mul(y, hn::Set(d, 0.5));
    const auto lower =
        PowOfFloats(wide, PromoteTo(wide, LowerHalf(half, a)), PromoteTo(wide, LowerHalf(half, y)));
    const auto upper =
        PowOfFloats(wide, PromoteTo(wide, UpperHalf(half, a)), PromoteTo(wide, UpperHalf(half, y)));
    V result = Combine(d, DemoteTo(half, upper), DemoteTo(half, lower));

    const auto whole = hn::Eq(hn::Trunc(y), y);
    result = hn::IfThenElse(hn::Or(hn::Eq(y, hn::Zero(d)), hn::Eq(a, one)), one, result);
    result = hn::IfThenElse(hn::AndNot(hn::Eq(hn::Trunc(halved), halved), whole),
                            hn::CopySign(result, x), result);
    const auto negative = hn::And(hn::Lt(x, hn::Zero(d)), hn::IsFinite(x));
    return hn::IfThenElse(hn::AndNot(whole, negative), hn::NaN(d), result);
  } else {
    return Pow(d, x, y);
  }
}

OPGRAD_DEFINE_LOOP(Exp, kUnrolled, Exp(d, x), V x)
OPGRAD_DEFINE_LOOP(Expm1, 1, Expm1(d, x), V x)
OPGRAD_DEFINE_LOOP(Log, 1, Log(d, x), V x)
OPGRAD_DEFINE_LOOP(Log1p, 1, Log1p(d, x), V x)
OPGRAD_DEFINE_LOOP(Pow, 2, FastPow(d, x, y), V x, V y)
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
