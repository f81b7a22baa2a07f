// The float32 functions that training spends its time in, inline and no more accurate than the
// bound of 4 ULP asks. They rely on a fused multiply-add. Kernels use vector_math-inl.h, which
// chooses between these and the library's.
//
// tools/fit_polynomials.py derives each polynomial, as the one with the least greatest relative
// error in the function's result. After a change, run tools/bench/ulp_sweep.cc over all inputs.

#if defined(OPGRAD_FLOAT_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_FLOAT_MATH_INL_H_
#undef OPGRAD_FLOAT_MATH_INL_H_
#else
#define OPGRAD_FLOAT_MATH_INL_H_
#endif

#include <limits>

#include "opgrad/framework/kernel/library_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE::float32 {

// ln 2 is kLn2 + kLn2Rest.
inline constexpr float kLn2 = 0.6931472F;
inline constexpr float kLn2Rest = -1.9046542e-9F;
inline constexpr int kMantissaBits = 23;
inline constexpr int kExponentBias = 127;

// c0 + c1 x + c2 x^2 + ...
template <class D, class V, typename... Rest>
HWY_INLINE V Polynomial(D d, V x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return hn::Set(d, c0);
  } else {
    return hn::MulAdd(Polynomial(d, x, rest...), x, hn::Set(d, c0));
  }
}

// min(x, limit), where NaN stays NaN.
template <class D, class V>
HWY_INLINE V AtMost(D d, V x, float limit) {
  // x86 returns the second operand if either is NaN.
  if constexpr (HWY_ARCH_X86) return hn::Min(hn::Set(d, limit), x);
  return hn::IfThenElse(hn::Gt(x, hn::Set(d, limit)), hn::Set(d, limit), x);
}

// Splits x into n ln 2 + r, with n whole and |r| <= (ln 2) / 2.
template <class D, int kBias>
struct Reduced {
  using V = hn::Vec<D>;

  HWY_INLINE Reduced(D d, V x) {
    // Floats near this constant are 1 apart, so adding it rounds, and leaves n in the low bits.
    const V shift = hn::Set(d, 0x1.8p23F + kBias);
    const V shifted = hn::MulAdd(x, hn::Set(d, 1.442695F), shift);
    biased_n = hn::BitCast(hn::RebindToUnsigned<D>(), shifted);
    n = hn::Sub(shifted, shift);
    coarse_r = hn::NegMulAdd(n, hn::Set(d, kLn2), x);
  }

  HWY_INLINE V r() const { return hn::NegMulAdd(n, hn::Set(D(), kLn2Rest), coarse_r); }

  hn::Vec<hn::RebindToUnsigned<D>> biased_n;  // n + kBias in the low 22 bits.
  V n;
  V coarse_r;  // Off by 2e-9 n.
};

// The float whose exponent field is the low bits of `biased`, and whose mantissa is zero.
template <class D, class U>
HWY_INLINE hn::Vec<D> PowerOfTwo(D d, U biased) {
  return hn::BitCast(d, hn::ShiftLeft<kMantissaBits>(biased));
}

// exp(x) for x <= 89 or NaN.
template <class D, class V>
HWY_INLINE V BoundedExp(D d, V x) {
  // Masked logits land here. Computing exp(0) for them avoids an underflow, which some processors
  // take a hundred cycles over.
  const auto vanishes = hn::Lt(x, hn::Set(d, -104.0F));
  const Reduced<D, 2 * kExponentBias> reduced(d, hn::IfThenZeroElse(vanishes, x));
  const V exp_r = Polynomial(d, reduced.r(), 1.0F, 0.9999997F, 0.49999145F, 0.16667654F,
                             0.04189858F, 0.008289237F);
  // 2^n may be no normal float, but each of its halves is.
  const auto half = hn::ShiftRight<1>(reduced.biased_n);
  const V scaled = hn::Mul(exp_r, PowerOfTwo(d, half));
  return hn::IfThenZeroElse(vanishes,
                            hn::Mul(scaled, PowerOfTwo(d, hn::Sub(reduced.biased_n, half))));
}

template <class D, class V>
HWY_INLINE V Exp(D d, V x) {
  return BoundedExp(d, AtMost(d, x, 89.0F));
}

// exp(x) - 1 for |x| <= 87 or NaN, as 2^n (exp(r) - 1) + (2^n - 1). A zero loses its sign. The
// coarse remainder serves a caller whose result hardly depends on this one where |x| is large.
template <bool kCoarse, class D, class V>
HWY_INLINE V BoundedExpm1(D d, V x) {
  const Reduced<D, kExponentBias> reduced(d, x);
  const V r = kCoarse ? reduced.coarse_r : reduced.r();
  const V rest =
      Polynomial(d, r, 0.49999997F, 0.16666546F, 0.041667435F, 0.008366277F, 0.0013870728F);
  const V scale = PowerOfTwo(d, reduced.biased_n);
  return hn::MulAdd(scale, hn::MulAdd(hn::Mul(r, r), rest, r), hn::Sub(scale, hn::Set(d, 1.0F)));
}

template <class D, class V>
HWY_INLINE V Expm1(D d, V x) {
  const V limit = hn::Set(d, 87.0F);
  const V result = hn::CopySign(BoundedExpm1<false>(d, hn::Max(x, hn::Neg(limit))), x);
  const auto usual = hn::Le(x, limit);
  if (HWY_LIKELY(hn::AllTrue(d, usual))) return result;
  return hn::IfThenElse(usual, result, Exp(d, x));
}

// tanh(a) = e / (e + 2) with e = exp(2 a) - 1, which rounds to 1 before a reaches 10.
template <class D, class V>
HWY_INLINE V Tanh(D d, V x) {
  const V a = AtMost(d, hn::Abs(x), 10.0F);
  const V e = BoundedExpm1<true>(d, hn::Add(a, a));
  return hn::CopySignToAbs(hn::Div(e, hn::Add(e, hn::Set(d, 2.0F))), x);
}

// erf(a) = 1 - exp(log(erfc(a))). That logarithm is nearly a parabola, so one short polynomial
// covers all of [0, 4], at whose end erf has rounded to 1.
template <class D, class V>
HWY_INLINE V Erf(D d, V x) {
  const V a = AtMost(d, hn::Abs(x), 4.0F);
  const V rest = Polynomial(d, a, -0.12837921F, -0.63661623F, -0.10281739F, 0.01933354F,
                            -0.00022703392F, -0.0012328626F, 0.00037303043F, -3.9433835e-05F);
  return hn::CopySign(BoundedExpm1<true>(d, hn::MulSub(a, rest, a)), x);
}

// The k, still shifted into the exponent field, that puts x / 2^k in [sqrt(1/2), sqrt(2)).
template <class D, class V>
HWY_INLINE auto CenteredExponent(D, V x) {
  const hn::RebindToSigned<D> di;
  const auto offset = hn::Sub(hn::BitCast(di, x), hn::BitCast(di, hn::Set(D(), 0.70710677F)));
  return hn::And(offset, hn::Set(di, -(1 << kMantissaBits)));
}

// x / 2^k, for such a k.
template <class D, class V, class I>
HWY_INLINE V RemoveExponent(D d, V x, I k) {
  return hn::BitCast(d, hn::Sub(hn::BitCast(hn::RebindToSigned<D>(), x), k));
}

// log(2^k (1 + f)), for such a k.
template <class D, class V, class I>
HWY_INLINE V LogOfParts(D d, I k, V f) {
  const V rest = Polynomial(d, f, -0.4999999F, 0.3333395F, -0.25001764F, 0.19961965F, -0.16570681F,
                            0.14920105F, -0.14305328F, 0.08723032F);
  return hn::MulAdd(hn::ConvertTo(d, k), hn::Set(d, kLn2 / (1 << kMantissaBits)),
                    hn::MulAdd(hn::Mul(f, f), rest, f));
}

template <class D, class V>
HWY_INLINE V Log(D d, V x) {
  using Limits = std::numeric_limits<float>;
  const auto k = CenteredExponent(d, x);
  const V result = LogOfParts(d, k, hn::Sub(RemoveExponent(d, x, k), hn::Set(d, 1.0F)));
  const auto usual =
      hn::And(hn::Ge(x, hn::Set(d, Limits::min())), hn::Le(x, hn::Set(d, Limits::max())));
  if (HWY_LIKELY(hn::AllTrue(d, usual))) return result;
  return hn::IfThenElse(usual, result, library::Log(d, x));
}

template <class D, class V>
HWY_INLINE V Log1p(D d, V x) {
  const V one = hn::Set(d, 1.0F);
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
  const V rest = Polynomial(d, x, -0.49999648F, 0.3332133F, -0.24857217F, 0.19153848F, -0.13754188F,
                            0.07920883F, -0.0300683F, 0.0053654225F);
  return hn::MulAdd(hn::Mul(x, x), rest, x);
}

}  // namespace opgrad::HWY_NAMESPACE::float32
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_FLOAT_MATH_INL_H_
