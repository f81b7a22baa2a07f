#include "opgrad/operators/math/math_loops.h"

#include "opgrad/framework/kernel/vector_export.h"
#include "opgrad/operators/math/division.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/math/math_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"
#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <class D, class V>
HWY_INLINE V SignOf(D d, V x) {
  const V magnitude = hn::Abs(x);
  return hn::IfThenElse(hn::Gt(magnitude, hn::Zero(d)), hn::CopySignToAbs(hn::Set(d, 1), x),
                        magnitude);
}

template <class D, class V>
HWY_INLINE V RootOf(D d, V x) {
  return hn::IfThenElse(hn::IsInf(x), hn::Inf(d), hn::Sqrt(hn::Add(x, hn::Zero(d))));
}

template <bool kRemainder>
struct ScalarDivision {
  template <typename T>
  T operator()(T x, T y) const {
    return kRemainder ? DivideDown(x, y).remainder : DivideDown(x, y).quotient;
  }
};

// Rounding x / y can raise its floor by 1, which shows in the sign of the remainder. A fused
// multiply-add gives that with one rounding.
template <bool kRemainder, class D, class V>
HWY_INLINE V DivideLanes(D d, V x, V y) {
  const V rough = hn::Floor(hn::Div(x, y)), rest = hn::NegMulAdd(rough, y, x);
  const auto too_high = hn::Lt(hn::Xor(rest, hn::And(y, hn::SignBit(d))), hn::Zero(d));
  V result = hn::IfThenElse(too_high, hn::Sub(rough, hn::Set(d, 1)), rough);
  if constexpr (kRemainder) result = hn::CopySign(hn::NegMulAdd(result, y, x), y);
  const V largest = hn::Set(d, 0.25 / std::numeric_limits<hn::TFromD<D>>::epsilon());
  const auto usual = hn::And(hn::Lt(hn::Abs(rough), largest), hn::IsFinite(y));
  if (HWY_LIKELY(HWY_NATIVE_FMA && hn::AllTrue(d, usual))) return result;
  return library::EachLane(ScalarDivision<kRemainder>(), d, x, y);
}

// A normal number rounds in its bits. Smaller ones round as they are added to a number whose last
// digit is the format's least.
template <typename T>
void RoundToFormat(const FloatFormat& format, const void* const* inputs, void* output,
                   int64_t count) {
  const hn::ScalableTag<T> d;
  const hn::RebindToUnsigned<decltype(d)> du;
  constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  const int dropped = kFractionBits - format.fraction_bits;
  const auto rest = hn::Set(du, (uint64_t{1} << dropped) - 1);
  const auto least_normal = hn::Set(d, std::ldexp(1.0, 1 - format.bias));
  const auto rounder = hn::Set(d, std::ldexp(1.0, format.least_exponent() + kFractionBits));
  const auto largest = hn::Set(d, format.largest), overflow = hn::Set(d, format.overflow);
  row::ForEach<T>(0, count, [=, in = static_cast<const T*>(inputs[0])](auto at) OPGRAD_LAMBDA {
    const auto x = at.Load(in), a = hn::Abs(x);
    const auto bits = hn::BitCast(du, a);
    const auto odd = hn::And(hn::ShiftRightSame(bits, dropped), hn::Set(du, 1));
    const auto normal = hn::AndNot(rest, hn::Add(hn::Add(bits, odd), hn::ShiftRight<1>(rest)));
    auto y = hn::IfThenElse(hn::Ge(a, least_normal), hn::BitCast(d, normal),
                            hn::Sub(hn::Add(a, rounder), rounder));
    y = hn::IfThenElse(hn::Gt(y, largest), overflow, y);
    at.Store(hn::CopySignToAbs(y, x), static_cast<T*>(output));
  });
}

vectorized::FormatLoop RoundToFormatLoop(DType dtype) {
  return LoopFor(dtype, RoundToFormat<float>, RoundToFormat<double>);
}

OPGRAD_DEFINE_LOOP(Sign, kUnrolled, SignOf(d, x), V x)
OPGRAD_DEFINE_LOOP(Clip, kUnrolled, Minimum(d, Maximum(d, x, min), max), V x, V min, V max)
OPGRAD_DEFINE_LOOP(FloorDivide, 1, DivideLanes<false>(d, x, y), V x, V y)
OPGRAD_DEFINE_LOOP(Remainder, 1, DivideLanes<true>(d, x, y), V x, V y)
OPGRAD_DEFINE_LOOP(Fmod, 1, hn::CopySign(DivideLanes<true>(d, hn::Abs(x), hn::Abs(y)), x), V x, V y)
OPGRAD_DEFINE_LOOP(HalfPower, 1, RootOf(d, x), V x)
OPGRAD_DEFINE_LOOP(InverseHalfPower, 1, hn::Div(hn::Set(d, 1), RootOf(d, x)), V x)

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

OPGRAD_EXPORT_LOOP(Sign)
OPGRAD_EXPORT_LOOP(Clip)
OPGRAD_EXPORT_LOOP(FloorDivide)
OPGRAD_EXPORT_LOOP(Remainder)
OPGRAD_EXPORT_LOOP(Fmod)
OPGRAD_EXPORT_LOOP(HalfPower)
OPGRAD_EXPORT_LOOP(InverseHalfPower)

HWY_EXPORT(RoundToFormatLoop);

vectorized::FormatLoop vectorized::RoundToFormat(DType dtype) {
  return OPGRAD_DISPATCH(RoundToFormatLoop)(dtype);
}

}  // namespace opgrad
#endif
