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
#if HWY_TARGET == HWY_AVX3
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

// Defines Std##Name, and Name, which is SLEEF's `name` with the error bound `ulp` (in tenths) and
// the parameters `...` of type Raw. sleef.h is of no use, since it declares only the functions that
// the compiler's command line has the instructions for.
#undef OPGRAD_LIBRARY_FUNCTION
#undef OPGRAD_SLEEF_FUNCTION
#ifdef OPGRAD_SLEEF_FLOAT
#define OPGRAD_SLEEF_FUNCTION(Name, symbol, T, ...)                  \
  namespace sleef_##T {                                              \
    using Raw = decltype(hn::Vec<hn::ScalableTag<T>>::raw);          \
    extern "C" [[gnu::const]] Raw symbol(__VA_ARGS__) noexcept;      \
  }                                                                  \
  template <class... V>                                              \
  HWY_INLINE auto Name(hn::ScalableTag<T>, V... v) {                 \
    return hn::Vec<hn::ScalableTag<T>>{sleef_##T::symbol(v.raw...)}; \
  }
#else
#define OPGRAD_SLEEF_FUNCTION(...)
#endif
#define OPGRAD_LIBRARY_FUNCTION(Name, name, ulp, ...)                             \
  template <class D, class... V>                                                  \
  HWY_INLINE hn::Vec<D> Std##Name(D d, V... v) {                                  \
    return EachLane([](auto... x) HWY_ATTR { return std::name(x...); }, d, v...); \
  }                                                                               \
  template <class D, class... V>                                                  \
  HWY_INLINE hn::Vec<D> Name(D d, V... v) {                                       \
    return Std##Name(d, v...);                                                    \
  }                                                                               \
  OPGRAD_SLEEF_FUNCTION(Name, OPGRAD_SLEEF_FLOAT(name, ulp), float, __VA_ARGS__)  \
  OPGRAD_SLEEF_FUNCTION(Name, OPGRAD_SLEEF_DOUBLE(name, ulp), double, __VA_ARGS__)

OPGRAD_LIBRARY_FUNCTION(Exp, exp, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Expm1, expm1, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Log, log, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Log1p, log1p, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Pow, pow, u10, Raw, Raw)
OPGRAD_LIBRARY_FUNCTION(Erf, erf, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Erfc, erfc, u15, Raw)
OPGRAD_LIBRARY_FUNCTION(Sin, sin, u35, Raw)
OPGRAD_LIBRARY_FUNCTION(Cos, cos, u35, Raw)
OPGRAD_LIBRARY_FUNCTION(Tan, tan, u35, Raw)
OPGRAD_LIBRARY_FUNCTION(Asin, asin, u35, Raw)
OPGRAD_LIBRARY_FUNCTION(Acos, acos, u35, Raw)
OPGRAD_LIBRARY_FUNCTION(Atan, atan, u35, Raw)
OPGRAD_LIBRARY_FUNCTION(Atan2, atan2, u35, Raw, Raw)
OPGRAD_LIBRARY_FUNCTION(Sinh, sinh, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Cosh, cosh, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Tanh, tanh, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Asinh, asinh, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Acosh, acosh, u10, Raw)
OPGRAD_LIBRARY_FUNCTION(Atanh, atanh, u10, Raw)

}  // namespace opgrad::HWY_NAMESPACE::library
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_LIBRARY_MATH_INL_H_
