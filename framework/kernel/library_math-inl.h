// Math functions of vectors from SLEEF, or lane by lane from the standard library on targets that
// SLEEF does not serve here. Kernels use vector_math-inl.h, which builds on these.

#if defined(OPGRAD_LIBRARY_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_LIBRARY_MATH_INL_H_
#undef OPGRAD_LIBRARY_MATH_INL_H_
#else
#define OPGRAD_LIBRARY_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <cmath>
#include <limits>

#include "opgrad/framework/kernel/vector_loop-inl.h"

// SLEEF's "finz" functions are those whose result in one lane does not depend on the other lanes.
#undef OPGRAD_SLEEF_FLOAT
#undef OPGRAD_SLEEF_DOUBLE
#if defined(__clang__) && HWY_ARCH_X86
// Unless its command line has AVX, Clang passes wide vectors on the stack, where SLEEF never looks.
#elif HWY_TARGET == HWY_AVX3
#define OPGRAD_SLEEF_FLOAT(name, ulp) Sleef_finz_##name##f16_##ulp##avx512f
#define OPGRAD_SLEEF_DOUBLE(name, ulp) Sleef_finz_##name##d8_##ulp##avx512f
#elif HWY_TARGET == HWY_AVX2
#define OPGRAD_SLEEF_FLOAT(name, ulp) Sleef_finz_##name##f8_##ulp##avx2
#define OPGRAD_SLEEF_DOUBLE(name, ulp) Sleef_finz_##name##d4_##ulp##avx2
#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64
#define OPGRAD_SLEEF_FLOAT(name, ulp) Sleef_finz_##name##f4_##ulp##advsimd
#define OPGRAD_SLEEF_DOUBLE(name, ulp) Sleef_finz_##name##d2_##ulp##advsimd
#endif

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE::library {

// Applies a scalar function to each lane.
template <class Scalar, class D, class... V>
HWY_NOINLINE hn::Vec<D> EachLane(Scalar scalar, D d, V... vectors) {
  struct Lanes {
    hn::TFromD<D> at[hn::MaxLanes(D())];
  };
  Lanes inputs[sizeof...(V)];
  int next = 0;
  (hn::StoreU(vectors, d, inputs[next++].at), ...);
  for (size_t i = 0; i < hn::Lanes(d); ++i) {
    if constexpr (sizeof...(V) == 1) {
      inputs[0].at[i] = scalar(inputs[0].at[i]);
    } else {
      inputs[0].at[i] = scalar(inputs[0].at[i], inputs[1].at[i]);
    }
  }
  return hn::LoadU(d, inputs[0].at);
}

// Where a function of SLEEF's falls short of the standard library's.
inline constexpr int kNoFlaw = 0;
inline constexpr int kOverflowsEarly = 1;   // Gives infinity or NaN for some finite results.
inline constexpr int kLosesSubnormals = 2;  // Is x near zero, but rounds the last bit or sign away.

template <int kFlaws, class Scalar, class D, class V, class... More>
HWY_INLINE V Repair(Scalar scalar, D d, V result, V x, More... more) {
  if constexpr ((kFlaws & kLosesSubnormals) != 0) {
    const V least_normal = hn::Set(d, std::numeric_limits<hn::TFromD<D>>::min());
    result = hn::IfThenElse(hn::Lt(hn::Abs(x), least_normal), x, result);
  }
  if constexpr ((kFlaws & kOverflowsEarly) != 0) {
    const auto finite = hn::IsFinite(result);
    if (HWY_UNLIKELY(!hn::AllTrue(d, finite))) {
      result = hn::IfThenElse(finite, result, EachLane(scalar, d, x, more...));
    }
  }
  return result;
}

// Overloads Name for whole vectors of T with SLEEF's `symbol`, whose parameters are `...`. sleef.h
// is of no use, since it declares only what the compiler's command line has the instructions for.
#undef OPGRAD_SLEEF_OVERLOAD
#ifdef OPGRAD_SLEEF_FLOAT
#define OPGRAD_SLEEF_OVERLOAD(Name, T, symbol, flaws, ...)                 \
  namespace sleef_##T {                                                    \
    using Raw = decltype(hn::Vec<hn::ScalableTag<T>>::raw);                \
    extern "C" [[gnu::const]] Raw symbol(__VA_ARGS__) noexcept;            \
  }                                                                        \
  template <class... V>                                                    \
  HWY_INLINE auto Name(hn::ScalableTag<T> d, V... v) {                     \
    const hn::Vec<hn::ScalableTag<T>> result{sleef_##T::symbol(v.raw...)}; \
    return Repair<flaws>(Scalar##Name(), d, result, v...);                 \
  }
#else
#define OPGRAD_SLEEF_OVERLOAD(...)
#endif

// Defines Name(d, vectors...) as std::name. `ulp` is SLEEF's error bound, in tenths.
#undef OPGRAD_LIBRARY_FUNCTION
#define OPGRAD_LIBRARY_FUNCTION(Name, name, ulp, flaws, ...)                            \
  struct Scalar##Name {                                                                 \
    template <typename... T>                                                            \
    auto operator()(T... x) const {                                                     \
      return std::name(x...);                                                           \
    }                                                                                   \
  };                                                                                    \
  template <class D, class... V>                                                        \
  HWY_INLINE hn::Vec<D> Name(D d, V... v) {                                             \
    return EachLane(Scalar##Name(), d, v...);                                           \
  }                                                                                     \
  OPGRAD_SLEEF_OVERLOAD(Name, float, OPGRAD_SLEEF_FLOAT(name, ulp), flaws, __VA_ARGS__) \
  OPGRAD_SLEEF_OVERLOAD(Name, double, OPGRAD_SLEEF_DOUBLE(name, ulp), flaws, __VA_ARGS__)

OPGRAD_LIBRARY_FUNCTION(Exp, exp, u10, kOverflowsEarly, Raw)
OPGRAD_LIBRARY_FUNCTION(Expm1, expm1, u10, kNoFlaw, Raw)
OPGRAD_LIBRARY_FUNCTION(Log, log, u10, kNoFlaw, Raw)
OPGRAD_LIBRARY_FUNCTION(Log1p, log1p, u10, kOverflowsEarly | kLosesSubnormals, Raw)
OPGRAD_LIBRARY_FUNCTION(Pow, pow, u10, kOverflowsEarly, Raw, Raw)
OPGRAD_LIBRARY_FUNCTION(Erf, erf, u10, kNoFlaw, Raw)
OPGRAD_LIBRARY_FUNCTION(Erfc, erfc, u15, kNoFlaw, Raw)
OPGRAD_LIBRARY_FUNCTION(Sin, sin, u35, kNoFlaw, Raw)
OPGRAD_LIBRARY_FUNCTION(Cos, cos, u35, kNoFlaw, Raw)
OPGRAD_LIBRARY_FUNCTION(Tan, tan, u35, kLosesSubnormals, Raw)
OPGRAD_LIBRARY_FUNCTION(Asin, asin, u35, kNoFlaw, Raw)
OPGRAD_LIBRARY_FUNCTION(Acos, acos, u35, kNoFlaw, Raw)
OPGRAD_LIBRARY_FUNCTION(Atan, atan, u35, kNoFlaw, Raw)
OPGRAD_LIBRARY_FUNCTION(Atan2, atan2, u35, kNoFlaw, Raw, Raw)
OPGRAD_LIBRARY_FUNCTION(Sinh, sinh, u10, kOverflowsEarly | kLosesSubnormals, Raw)
OPGRAD_LIBRARY_FUNCTION(Cosh, cosh, u10, kOverflowsEarly, Raw)
OPGRAD_LIBRARY_FUNCTION(Tanh, tanh, u10, kLosesSubnormals, Raw)
OPGRAD_LIBRARY_FUNCTION(Asinh, asinh, u10, kOverflowsEarly | kLosesSubnormals, Raw)
OPGRAD_LIBRARY_FUNCTION(Acosh, acosh, u10, kOverflowsEarly, Raw)
OPGRAD_LIBRARY_FUNCTION(Atanh, atanh, u10, kLosesSubnormals, Raw)

}  // namespace opgrad::HWY_NAMESPACE::library
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_LIBRARY_MATH_INL_H_
