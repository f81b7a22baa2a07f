#include "opgrad/operators/nn/gelu_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/gelu_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <bool kTanhForm, bool kSlope>
struct GeluFunction {
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    using namespace gelu;  // NOLINT(google-build-using-namespace)
    const V above = Maximum(d, x, hn::Set(d, -kSaturation));
    const V held = Minimum(d, above, hn::Set(d, kSaturation));
    const V square = hn::Mul(held, held);
    V gate, density;
    if constexpr (kTanhForm) {
      const V linear = hn::Set(d, kLinear);
      gate = Sigmoid(d, hn::Mul(held, hn::MulAdd(square, hn::Set(d, kCubic), linear)));
      density = hn::Mul(hn::NegMulAdd(gate, gate, gate),
                        hn::MulAdd(square, hn::Set(d, 3 * kCubic), linear));
    } else {
      const V half = hn::Set(d, 0.5);
      gate = hn::MulAdd(Erf(d, hn::Mul(x, hn::Set(d, kSqrtHalf))), half, half);
      if constexpr (kSlope) {
        density =
            hn::Mul(BoundedExp(d, hn::Mul(square, hn::Neg(half))), hn::Set(d, kDensityAtZero));
      }
    }
    if constexpr (kSlope) return hn::MulAdd(held, density, gate);
    return hn::Mul(above, gate);
  }
};

ElementLoop GeluLoop(DType dtype, bool tanh_form, bool slope) {
  if (tanh_form) {
    return slope ? FloatLoop<GeluFunction<true, true>, kUnrolled>(dtype)
                 : FloatLoop<GeluFunction<true, false>, kUnrolled>(dtype);
  }
  return slope ? FloatLoop<GeluFunction<false, true>, kUnrolled>(dtype)
               : FloatLoop<GeluFunction<false, false>, kUnrolled>(dtype);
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
