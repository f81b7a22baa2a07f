// The functions that training spends its time in, inline and no more accurate than the bound of
// 4 ULP asks. They rely on a fused multiply-add. Kernels use vector_math-inl.h, which chooses
// between these and the library's.

#if defined(OPGRAD_FLOAT_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_FLOAT_MATH_INL_H_
#undef OPGRAD_FLOAT_MATH_INL_H_
#else
#define OPGRAD_FLOAT_MATH_INL_H_
#endif

#include <limits>
#include <numbers>

#include "opgrad/framework/kernel/library_math-inl.h"
#include "opgrad/framework/kernel/polynomials.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE::fitted {

template <class D>
using Numbers = Polynomials<hn::TFromD<D>>;
template <class D>
using Limits = std::numeric_limits<hn::TFromD<D>>;

template <class D>
inline constexpr int kMantissaBits = Limits<D>::digits - 1;
template <class D>
inline constexpr int kExponentBias = Limits<D>::max_exponent - 1;
template <class D>
inline constexpr auto kLn2 = std::numbers::ln2_v<hn::TFromD<D>>;

// c[0] + c[1] x + c[2] x^2 + ...
template <class D, class V, size_t kTerms>
HWY_INLINE V Polynomial(D d, V x, const hn::TFromD<D> (&c)[kTerms]) {
  V sum = hn::Set(d, c[kTerms - 1]);
#pragma GCC unroll 32
  for (size_t i = 2; i <= kTerms; ++i) sum = hn::MulAdd(sum, x, hn::Set(d, c[kTerms - i]));
  return sum;
}

// min(x, limit) and max(x, limit), where NaN stays NaN. x86 returns the second operand if either
// is NaN.
template <class D, class V>
HWY_INLINE V AtMost(D d, V x, hn::TFromD<D> limit) {
  if constexpr (HWY_ARCH_X86 && HWY_NATIVE_FMA) return hn::Min(hn::Set(d, limit), x);
  return hn::IfThenElse(hn::Gt(x, hn::Set(d, limit)), hn::Set(d, limit), x);
}

template <class D, class V>
HWY_INLINE V AtLeast(D d, V x, hn::TFromD<D> limit) {
  if constexpr (HWY_ARCH_X86 && HWY_NATIVE_FMA) return hn::Max(hn::Set(d, limit), x);
  return hn::IfThenElse(hn::Lt(x, hn::Set(d, limit)), hn::Set(d, limit), x);
}

// Numbers near this one are 1 apart, so adding it to n rounds n, and leaves n + bias in the low
// bits.
template <class D>
HWY_INLINE hn::Vec<D> Rounder(D d, int bias) {
  return hn::Set(d, 1.5 / Limits<D>::epsilon() + bias);
}

// Splits x into n ln 2 + r, with n whole and |r| <= (ln 2) / 2.
template <class D, int kBias>
struct Reduced {
  using V = hn::Vec<D>;

  HWY_INLINE Reduced(D d, V x) {
    const V shifted = hn::MulAdd(x, hn::Set(d, std::numbers::log2e), Rounder(d, kBias));
    biased_n = hn::BitCast(hn::RebindToUnsigned<D>(), shifted);
    n = hn::Sub(shifted, Rounder(d, kBias));
    coarse_r = hn::NegMulAdd(n, hn::Set(d, kLn2<D>), x);
  }

  HWY_INLINE V r() const { return hn::NegMulAdd(n, hn::Set(D(), Numbers<D>::kLn2Rest), coarse_r); }

  hn::Vec<hn::RebindToUnsigned<D>> biased_n;  // n + kBias in the low bits.
  V n;
  V coarse_r;  // Off by n kLn2Rest.
};

// The number whose exponent field is the low bits of `biased`, and whose mantissa is zero.
template <class D, class U>
HWY_INLINE hn::Vec<D> PowerOfTwo(D d, U biased) {
  return hn::BitCast(d, hn::ShiftLeft<kMantissaBits<D>>(biased));
}

#if HWY_TARGET == HWY_AVX3
// x 2^n in the lanes of `mask`, and 0 in the others.
HWY_INLINE auto Scaled(hn::Mask512<float> mask, hn::Vec512<float> x, hn::Vec512<float> n) {
  return hn::Vec512<float>{_mm512_maskz_scalef_ps(mask.raw, x.raw, n.raw)};
}
HWY_INLINE auto Scaled(hn::Mask512<double> mask, hn::Vec512<double> x, hn::Vec512<double> n) {
  return hn::Vec512<double>{_mm512_maskz_scalef_pd(mask.raw, x.raw, n.raw)};
}
#endif

// exp(x) for x <= kExpOverflows or NaN.
template <class D, class V>
HWY_INLINE V BoundedExp(D d, V x) {
  // Masked logits land here. Leaving them out avoids an underflow, which some processors take a
  // hundred cycles over.
  const auto vanishes = hn::Lt(x, hn::Set(d, Numbers<D>::kExpVanishes));
  constexpr bool kScales = HWY_TARGET == HWY_AVX3 && sizeof(V) == 64;
  const Reduced<D, 2 * kExponentBias<D>> reduced(d, kScales ? x : hn::IfThenZeroElse(vanishes, x));
  const V r = reduced.r();
  const V exp_r = hn::MulAdd(Polynomial(d, r, Numbers<D>::kExp), r, hn::Set(d, 1));
  if constexpr (kScales) {
    return Scaled(hn::Not(vanishes), exp_r, reduced.n);
  } else {
    // 2^n may be no normal number, but each of its halves is.
    const auto half = hn::ShiftRight<1>(reduced.biased_n);
    const V scaled = hn::Mul(exp_r, PowerOfTwo(d, half));
    return hn::IfThenZeroElse(vanishes,
                              hn::Mul(scaled, PowerOfTwo(d, hn::Sub(reduced.biased_n, half))));
  }
}

template <class D, class V>
HWY_INLINE V Exp(D d, V x) {
  return BoundedExp(d, AtMost(d, x, Numbers<D>::kExpOverflows));
}

// 2^x for |x| <= 125 or NaN.
template <class D, class V>
HWY_INLINE V BoundedExp2(D d, V x) {
  const V rounder = Rounder(d, kExponentBias<D>), shifted = hn::Add(x, rounder);
  const V r = hn::Sub(x, hn::Sub(shifted, rounder));
  return hn::Mul(hn::MulAdd(Polynomial(d, r, Numbers<D>::kExp2), r, hn::Set(d, 1)),
                 PowerOfTwo(d, hn::BitCast(hn::RebindToUnsigned<D>(), shifted)));
}

// exp(x) - 1 for |x| <= kExpm1End or NaN, as 2^n (exp(r) - 1) + (2^n - 1). A zero loses its sign.
// The coarse remainder serves a caller whose result hardly depends on this one where |x| is large.
template <bool kCoarse, class D, class V>
HWY_INLINE V BoundedExpm1(D d, V x) {
  const Reduced<D, kExponentBias<D>> reduced(d, x);
  const V r = kCoarse ? reduced.coarse_r : reduced.r();
  const V rest = Polynomial(d, r, Numbers<D>::kExpm1);
  const V scale = PowerOfTwo(d, reduced.biased_n);
  return hn::MulAdd(scale, hn::MulAdd(hn::Mul(r, r), rest, r), hn::Sub(scale, hn::Set(d, 1)));
}

template <class D, class V>
HWY_INLINE V Expm1(D d, V x) {
  const V limit = hn::Set(d, Numbers<D>::kExpm1End);
  const V result = hn::CopySign(BoundedExpm1<false>(d, hn::Max(x, hn::Neg(limit))), x);
  const auto usual = hn::Le(x, limit);
  if (HWY_LIKELY(hn::AllTrue(d, usual))) return result;
  return hn::IfThenElse(usual, result, Exp(d, x));
}

// tanh(a) = e / (e + 2) with e = exp(2 a) - 1.
template <class D, class V>
HWY_INLINE V Tanh(D d, V x) {
  const V a = AtMost(d, hn::Abs(x), Numbers<D>::kTanhEnd);
  const V e = BoundedExpm1<true>(d, hn::Add(a, a));
  return hn::CopySignToAbs(hn::Div(e, hn::Add(e, hn::Set(d, 2))), x);
}

// erf(a) = 1 - exp(log(erfc(a))). That logarithm is nearly a parabola, so one polynomial covers all
// of the range in which erf has not rounded to 1.
template <class D, class V>
HWY_INLINE V Erf(D d, V x) {
  const V a = AtMost(d, hn::Abs(x), Numbers<D>::kErfEnd);
  const V rest = Polynomial(d, a, Numbers<D>::kErf);
  return hn::CopySign(BoundedExpm1<true>(d, hn::MulSub(a, rest, a)), x);
}

// The chance that a standard normal number exceeds a, for a in [0, kNormalTailEnd] or NaN. Its
// error is small beside 1, though not beside a tiny result.
template <class D, class V>
HWY_INLINE V NormalTail(D d, V a) {
  return BoundedExp2(d, hn::MulSub(a, Polynomial(d, a, Numbers<D>::kNormalTail), hn::Set(d, 1)));
}

// erfc of float32 numbers that are held in doubles, where their squares are exact.
template <class D, class V>
HWY_INLINE V ErfcOfFloats(D d, V x) {
  const V a = AtMost(d, hn::Abs(x), Numbers<D>::kErfcEnd), two = hn::Set(d, 2);
  const V t = hn::Div(two, hn::Add(a, two));
  const V tail = hn::Mul(hn::Mul(t, Polynomial(d, t, Numbers<D>::kErfc)),
                         BoundedExp(d, hn::Mul(hn::Neg(a), a)));
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Sub(two, tail), tail);
}

template <class D, class V>
HWY_INLINE V Erfc(D d, V x) {
  if constexpr (std::is_same_v<hn::TFromD<D>, float>) {
    constexpr hn::Half<D> half;
    constexpr hn::Repartition<double, D> wide;
    const auto lower = ErfcOfFloats(wide, PromoteTo(wide, LowerHalf(half, x)));
    const auto upper = ErfcOfFloats(wide, PromoteTo(wide, UpperHalf(half, x)));
    return Combine(d, DemoteTo(half, upper), DemoteTo(half, lower));
  } else {
    return library::Erfc(d, x);
  }
}

// The k, still shifted into the exponent field, that puts x / 2^k in [sqrt(1/2), sqrt(2)).
template <class D, class V>
HWY_INLINE auto CenteredExponent(D d, V x) {
  const hn::RebindToSigned<D> di;
  const auto least = hn::BitCast(di, hn::Set(d, std::numbers::sqrt2 / 2));
  return hn::And(hn::Sub(hn::BitCast(di, x), least),
                 hn::Set(di, -(int64_t{1} << kMantissaBits<D>)));
}

// x / 2^k, for such a k.
template <class D, class V, class I>
HWY_INLINE V RemoveExponent(D d, V x, I k) {
  return hn::BitCast(d, hn::Sub(hn::BitCast(hn::RebindToSigned<D>(), x), k));
}

// log(2^k (1 + f)), for such a k.
template <class D, class V, class I>
HWY_INLINE V LogOfParts(D d, I k, V f) {
  const V rest = Polynomial(d, f, Numbers<D>::kLog);
  return hn::MulAdd(hn::ConvertTo(d, k), hn::Set(d, kLn2<D> * Limits<D>::epsilon()),
                    hn::MulAdd(hn::Mul(f, f), rest, f));
}

template <class D, class V>
HWY_INLINE V Log(D d, V x) {
  const auto k = CenteredExponent(d, x);
  const V result = LogOfParts(d, k, hn::Sub(RemoveExponent(d, x, k), hn::Set(d, 1)));
  const auto usual =
      hn::And(hn::Ge(x, hn::Set(d, Limits<D>::min())), hn::Le(x, hn::Set(d, Limits<D>::max())));
  if (HWY_LIKELY(hn::AllTrue(d, usual))) return result;
  return hn::IfThenElse(usual, result, library::Log(d, x));
}

template <class D, class V>
HWY_INLINE V Log1p(D d, V x) {
  const V one = hn::Set(d, 1);
  const V sum = hn::Add(x, one);
  const auto k = CenteredExponent(d, sum);
  // The sum has lost x's low bits, so f = (1 + x) / 2^k - 1 comes from x, in one rounding.
  const V scale = RemoveExponent(d, one, k);
  const V result = hn::CopySign(LogOfParts(d, k, hn::MulAdd(x, scale, hn::Sub(scale, one))), x);
  const auto usual = hn::And(hn::Gt(sum, hn::Zero(d)), hn::Lt(x, hn::Set(d, 0x1p125F)));
  if (HWY_LIKELY(hn::AllTrue(d, usual))) return result;
  return hn::IfThenElse(usual, result, library::Log(d, sum));
}

// log(1 + x) for x in [0, 1] or NaN, a range short enough to need no reduction.
template <class D, class V>
HWY_INLINE V BoundedLog1p(D d, V x) {
  return hn::MulAdd(hn::Mul(x, x), Polynomial(d, x, Numbers<D>::kSoftplus), x);
}

}  // namespace opgrad::HWY_NAMESPACE::fitted
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_FLOAT_MATH_INL_H_
