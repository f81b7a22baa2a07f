#include "opgrad/operators/nn/gelu_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/gelu_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <bool kSlope>
struct TanhForm {
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    const V above = AtLeast(d, x, -gelu::kSaturation), held = AtMost(d, above, gelu::kSaturation);
    const V square = hn::Mul(held, held), linear = hn::Set(d, gelu::kLinear);
    const V gate = Sigmoid(d, hn::Mul(held, hn::MulAdd(square, hn::Set(d, gelu::kCubic), linear)));
    if constexpr (!kSlope) return hn::Mul(above, gate);
    const V rate = hn::MulAdd(square, hn::Set(d, 3 * gelu::kCubic), linear);
    return hn::MulAdd(held, hn::Mul(hn::NegMulAdd(gate, gate, gate), rate), gate);
  }
};

// gelu(x) = max(x, 0) - |x| tail(|x|), so both signs share one polynomial.
template <bool kSlope>
struct ExactForm {
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    constexpr auto kEnd = Polynomials<hn::TFromD<D>>::kNormalTailEnd;
    const auto beyond = hn::Gt(hn::Abs(x), hn::Set(d, kEnd));
    const V a = AtMost(d, hn::Abs(x), kEnd), tail = NormalTail(d, a);
    if constexpr (!kSlope) {
      return hn::NegMulAdd(hn::IfThenZeroElse(beyond, a), tail, hn::Max(x, hn::Zero(d)));
    }
    const V density = BoundedExp2(d, hn::MulAdd(hn::Mul(a, a), hn::Set(d, -std::numbers::log2e / 2),
                                                hn::Set(d, gelu::kLog2DensityAtZero)));
    const V below_zero = hn::IfThenZeroElse(beyond, hn::NegMulAdd(a, density, tail));
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), below_zero, hn::Sub(hn::Set(d, 1), below_zero));
  }
};

ElementLoop GeluLoop(DType dtype, bool tanh_form, bool slope) {
  if (tanh_form) {
    return slope ? FloatLoop<TanhForm<true>, kUnrolled>(dtype)
                 : FloatLoop<TanhForm<false>, kUnrolled>(dtype);
  }
  return slope ? FloatLoop<ExactForm<true>, kUnrolled>(dtype)
               : FloatLoop<ExactForm<false>, kUnrolled>(dtype);
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(GeluLoop);

ElementLoop gelu::VectorLoopOf(DType dtype, bool tanh_form, bool slope) {
  return OPGRAD_DISPATCH(GeluLoop)(dtype, tanh_form, slope);
}

}  // namespace opgrad
#endif
