#include "opgrad/operators/nn/norm_rows.h"

#include <cmath>

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/norm_rows.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE::row {
namespace {

// A row's statistics. The mean is kept in two parts, since one rounded to T may be off by more than
// the row's whole spread.
template <typename T>
struct Standardizer {
  HWY_INLINE Standardizer(const NormRows<T>& rows, const T* x) {
    const auto length = static_cast<T>(rows.length);
    if (rows.centred) {
      rough_mean = Sum<T>(0, rows.length, [x](auto at) HWY_ATTR { return at.Load(x); }) / length;
    }
    const auto [sum, squares] = Sums<T>(0, rows.length, [x, mean = rough_mean](auto at) HWY_ATTR {
      const Vec<T> offset = hn::Sub(at.Load(x), Splat(mean));
      return Terms<T>{offset, hn::Mul(offset, offset)};
    });
    if (rows.centred) mean_error = sum / length;
    const T variance = std::max<T>(squares / length - mean_error * mean_error, 0);
    inverse_deviation = 1 / std::sqrt(variance + rows.epsilon);
  }

  HWY_INLINE Vec<T> operator()(Vec<T> x) const {
    return hn::Mul(hn::Sub(hn::Sub(x, Splat(rough_mean)), Splat(mean_error)),
                   Splat(inverse_deviation));
  }

  T rough_mean = 0, mean_error = 0, inverse_deviation;
};

template <typename T, typename Place>
HWY_INLINE Vec<T> Scaled(Vec<T> values, Place at, const T* scale) {
  return scale != nullptr ? hn::Mul(values, at.Load(scale)) : values;
}

template <typename T>
void Forward(const NormRows<T>& rows, T* y) {
  const T *x = rows.x, *scale = rows.scale, *bias = rows.bias;
  for (int64_t i = 0; i < rows.count; ++i, x += rows.length, y += rows.length) {
    const Standardizer<T> standardize(rows, x);
    ForEach<T>(0, rows.length, [=](auto at) HWY_ATTR {
      const Vec<T> scaled = Scaled(standardize(at.Load(x)), at, scale);
      at.Store(bias != nullptr ? hn::Add(scaled, at.Load(bias)) : scaled, y);
    });
  }
}

// With z the standardised row and g = dy scale, dx = (g - mean(g) - z mean(g z)) / deviation.
// Without centring, mean(g) drops out.
template <typename T>
void Backward(const NormRows<T>& rows, const T* dy, T* dx, T* dscale, T* dbias) {
  const T *x = rows.x, *scale = rows.scale;
  const auto length = static_cast<T>(rows.length);
  for (int64_t i = 0; i < rows.count; ++i, x += rows.length, dy += rows.length) {
    const Standardizer<T> standardize(rows, x);
    const auto sums = Sums<T>(0, rows.length, [=](auto at) HWY_ATTR {
      const Vec<T> z = standardize(at.Load(x)), change = at.Load(dy);
      if (dscale != nullptr) {
        at.Store(hn::MulAdd(change, z, at.Load(dscale)), dscale);
        at.Store(hn::Add(change, at.Load(dbias)), dbias);
      }
      const Vec<T> g = Scaled(change, at, scale);
      return Terms<T>{g, hn::Mul(g, z)};
    });
    if (dx == nullptr) continue;
    const T shift = rows.centred ? sums[0] / length : 0, slope = sums[1] / length;
    ForEach<T>(0, rows.length, [=](auto at) HWY_ATTR {
      const Vec<T> g = hn::Sub(Scaled(at.Load(dy), at, scale), Splat(shift));
      const Vec<T> projected = hn::NegMulAdd(standardize(at.Load(x)), Splat(slope), g);
      at.Store(hn::Mul(projected, Splat(standardize.inverse_deviation)), dx);
    });
    dx += rows.length;
  }
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE::row

namespace opgrad::HWY_NAMESPACE {
namespace {

NormLoops<float> FloatNormLoops() { return {row::Forward<float>, row::Backward<float>}; }
NormLoops<double> DoubleNormLoops() { return {row::Forward<double>, row::Backward<double>}; }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FloatNormLoops);
HWY_EXPORT(DoubleNormLoops);

template <>
NormLoops<float> FindNormLoops() {
  return OPGRAD_DISPATCH(FloatNormLoops)();
}

template <>
NormLoops<double> FindNormLoops() {
  return OPGRAD_DISPATCH(DoubleNormLoops)();
}

}  // namespace opgrad
#endif
