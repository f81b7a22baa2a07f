// The ways in which lines-inl.h folds a line, compiled once for each Highway target. Each combines
// two vectors lane by lane, and its Across gives every lane the fold of all of them.

#if defined(OPGRAD_FOLDS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_FOLDS_INL_H_
#undef OPGRAD_FOLDS_INL_H_
#else
#define OPGRAD_FOLDS_INL_H_
#endif

#include <limits>

#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {

struct Adding {
  static constexpr float kIdentity = 0;

  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return hn::Add(a, b);
  }
  template <class D, class V>
  HWY_INLINE V Across(D d, V v) const {
    return hn::SumOfLanes(d, v);
  }
};

struct Multiplying {
  static constexpr float kIdentity = 1;

  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return hn::Mul(a, b);
  }
  template <class D, class V>
  HWY_INLINE V Across(D d, V v) const {
    if constexpr (hn::MaxLanes(D()) > 1) {
      constexpr hn::Half<D> half;
      const auto product = Across(half, hn::Mul(LowerHalf(half, v), UpperHalf(half, v)));
      return hn::Set(d, hn::GetLane(product));
    }
    return v;
  }
};

// Without kKeepNan it is cheaper, and a NaN may or may not show in the result.
template <bool kLargest, bool kKeepNan = true>
struct Choosing {
  static constexpr float kIdentity = (kLargest ? -1 : 1) * std::numeric_limits<float>::infinity();

  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    constexpr hn::DFromV<V> d;
    if constexpr (kKeepNan) return kLargest ? Maximum(d, a, b) : Minimum(d, a, b);
    return kLargest ? hn::Max(a, b) : hn::Min(a, b);
  }
  template <class D, class V>
  HWY_INLINE V Across(D d, V v) const {
    if (kKeepNan && HWY_UNLIKELY(!hn::AllFalse(d, hn::IsNaN(v)))) return hn::NaN(d);
    if constexpr (HWY_TARGET == HWY_EMU128) {
      // There, Highway's search starts from a finite number.
      if (hn::AllTrue(d, hn::Eq(v, hn::Set(d, kIdentity)))) return v;
    }
    return kLargest ? hn::MaxOfLanes(d, v) : hn::MinOfLanes(d, v);
  }
};

}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_FOLDS_INL_H_
