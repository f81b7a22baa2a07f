#pragma once

// Defines vectorized::name(DType) from the per-target function name##Loop(DType). Use it under
// HWY_ONCE in namespace opgrad.
#define OPGRAD_EXPORT_LOOP(name) \
  HWY_EXPORT(name##Loop);        \
  ElementLoop vectorized::name(DType dtype) { return OPGRAD_DISPATCH(name##Loop)(dtype); }

// Defines the per-target function name##Loop(DType), whose loop returns `expression` of the tag `d`
// and the vectors that follow it, of type V.
#define OPGRAD_DEFINE_LOOP(name, unroll, expression, ...)                 \
  struct name##Function {                                                 \
    template <class D, class V>                                           \
    HWY_INLINE auto operator()([[maybe_unused]] D d, __VA_ARGS__) const { \
      return expression;                                                  \
    }                                                                     \
  };                                                                      \
  ElementLoop name##Loop(DType dtype) { return FloatLoop<name##Function, unroll>(dtype); }
