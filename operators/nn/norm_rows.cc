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
      rough_mean =
          Sum<T>(0, rows.length, [x](auto at) OPGRAD_LAMBDA { return at.Load(x); }) / length;
    }
    const auto [sum, squares] =
        Sums<T>(0, rows.length, [x, mean = rough_mean](auto at) OPGRAD_LAMBDA {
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

  HWY_INLINE Vec<T> InputGradient(Vec<T> x, Vec<T> centred_g, Vec<T> mean_gz) const {
    return hn::Mul(hn::NegMulAdd((*this)(x), mean_gz, centred_g), Splat(inverse_deviation));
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
    ForEach<T>(0, rows.length, [=](auto at) OPGRAD_LAMBDA {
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
    const auto sums = Sums<T>(0, rows.length, [=](auto at) OPGRAD_LAMBDA {
      const Vec<T> z = standardize(at.Load(x)), change = at.Load(dy);
      if (dscale != nullptr) {
        const Whole<T> padded{at.at};  // The next row's load would stall on a masked store.
        padded.Store(hn::MulAdd(change, z, padded.Load(dscale)), dscale);
        padded.Store(hn::Add(change, padded.Load(dbias)), dbias);
      }
      const Vec<T> g = Scaled(change, at, scale);
      return Terms<T>{g, hn::Mul(g, z)};
    });
    if (dx == nullptr) continue;
    const T shift = rows.centred ? sums[0] / length : 0, slope = sums[1] / length;
    ForEach<T>(0, rows.length, [=](auto at) OPGRAD_LAMBDA {
      const Vec<T> g = hn::Sub(Scaled(at.Load(dy), at, scale), Splat(shift));
      at.Store(standardize.InputGradient(at.Load(x), g, Splat(slope)), dx);
    });
    dx += rows.length;
  }
}

template <typename T>
void ForwardByChannel(const NormRows<T>& rows, T* y) {
  const T* x = rows.x;
  for (int64_t i = 0, c = rows.first_channel; i < rows.count; ++i, c %= rows.channels) {
    const Standardizer<T> standardize(rows, x);
    for (const T* const end = x + rows.length; x < end; x += rows.run, y += rows.run, ++c) {
      const Vec<T> scale = Splat<T>(rows.scale != nullptr ? rows.scale[c] : 1);
      const Vec<T> bias = Splat<T>(rows.bias != nullptr ? rows.bias[c] : 0);
      ForEach<T>(0, rows.run, [=](auto at) OPGRAD_LAMBDA {
        at.Store(hn::MulAdd(standardize(at.Load(x)), scale, bias), y);
      });
    }
  }
}

// A channel's sums of dy and dy z give both its own gradients and its share of the row's means.
template <typename T>
void BackwardByChannel(const NormRows<T>& rows, const T* dy, T* dx, T* dscale, T* dbias) {
  const int64_t run = rows.run, runs = rows.length / run;
  const auto scale_of = [&](int64_t c) { return rows.scale != nullptr ? rows.scale[c] : 1; };
  for (int64_t i = 0, c = rows.first_channel; i < rows.count; ++i, c = (c + runs) % rows.channels) {
    const int64_t start = i * rows.length;
    const Standardizer<T> standardize(rows, rows.x + start);
    double shift = 0, slope = 0;
    for (int64_t j = 0, first = start; j < runs; ++j, first += run) {
      const auto [sum, product] =
          Sums<T>(first, first + run, [=, x = rows.x](auto at) OPGRAD_LAMBDA {
            return Terms<T>{at.Load(dy), hn::Mul(at.Load(dy), standardize(at.Load(x)))};
          });
      if (dscale != nullptr) dscale[c + j] += product, dbias[c + j] += sum;
      shift += scale_of(c + j) * sum, slope += scale_of(c + j) * product;
    }
    const Vec<T> shifts = Splat<T>(shift / rows.length), slopes = Splat<T>(slope / rows.length);
    for (int64_t j = 0, first = start; j < runs && dx != nullptr; ++j, first += run) {
      const Vec<T> scale = Splat<T>(scale_of(c + j));
      ForEach<T>(first, first + run, [=, x = rows.x](auto at) OPGRAD_LAMBDA {
        const Vec<T> g = hn::Sub(hn::Mul(at.Load(dy), scale), shifts);
        at.Store(standardize.InputGradient(at.Load(x), g, slopes), dx);
      });
    }
  }
}

template <typename T>
NormLoops<T> Loops(bool by_channel) {
  if (by_channel) return {ForwardByChannel<T>, BackwardByChannel<T>};
  return {Forward<T>, Backward<T>};
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE::row

namespace opgrad::HWY_NAMESPACE {
namespace {

NormLoops<float> FloatNormLoops(bool by_channel) { return row::Loops<float>(by_channel); }
NormLoops<double> DoubleNormLoops(bool by_channel) { return row::Loops<double>(by_channel); }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FloatNormLoops);
HWY_EXPORT(DoubleNormLoops);

template <>
NormLoops<float> FindNormLoops(bool by_channel) {
  return OPGRAD_DISPATCH(FloatNormLoops)(by_channel);
}

template <>
NormLoops<double> FindNormLoops(bool by_channel) {
  return OPGRAD_DISPATCH(DoubleNormLoops)(by_channel);
}

}  // namespace opgrad
#endif
