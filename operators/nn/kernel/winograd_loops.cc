#include "opgrad/operators/nn/kernel/winograd_loops.h"

#include <array>

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/kernel/winograd_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

// The transforms along one axis.
template <typename V>
HWY_INLINE std::array<V, 4> Transform(const std::array<V, 4>& x) {
  return {hn::Sub(x[0], x[2]), hn::Add(x[1], x[2]), hn::Sub(x[2], x[1]), hn::Sub(x[3], x[1])};
}

template <typename V>
HWY_INLINE std::array<V, 4> Transform(const std::array<V, 2>& y) {
  return {y[0], hn::Add(y[0], y[1]), hn::Sub(y[0], y[1]), y[1]};
}

template <typename V>
HWY_INLINE std::array<V, 2> Restore(V a, V b, V c, V d) {
  return {hn::Add(a, hn::Add(b, c)), hn::Add(hn::Sub(b, c), d)};
}

template <typename T, int kSide>
HWY_FLATTEN void Expand(const T* const* pixels, int64_t channels, T* points, int64_t stride) {
  row::ForEach<T>(0, channels, [=](auto at) HWY_ATTR {
    std::array<row::Vec<T>, kSide> line, halfway[4];
#pragma GCC unroll 4
    for (int i = 0; i < kSide; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kSide; ++j) line[j] = at.Load(pixels[i * kSide + j]);
      const auto across = Transform(line);
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) halfway[j][i] = across[j];
    }
#pragma GCC unroll 4
    for (int j = 0; j < 4; ++j) {
      const auto column = Transform(halfway[j]);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) at.Store(column[i], points + (i * 4 + j) * stride);
    }
  });
}

template <typename T>
HWY_FLATTEN bool ToOutputs(const T* points, int64_t stride, int64_t channels, T* const* pixels) {
  bool finite = true;
  row::ForEach<T>(0, channels, [=, &finite](auto at) HWY_ATTR {
    constexpr hn::ScalableTag<T> d;
    const auto across = [=](int i) HWY_ATTR {
      const T* const first = points + 4 * i * stride;
      return Restore(at.Load(first), at.Load(first + stride), at.Load(first + 2 * stride),
                     at.Load(first + 3 * stride));
    };
    const std::array rows = {across(0), across(1), across(2), across(3)};
    auto total = hn::Zero(d);
#pragma GCC unroll 2
    for (int j = 0; j < 2; ++j) {
      const auto column = Restore(rows[0][j], rows[1][j], rows[2][j], rows[3][j]);
      at.Store(column[0], pixels[j]);
      at.Store(column[1], pixels[2 + j]);
      total = hn::Add(total, hn::Add(column[0], column[1]));
    }
    finite &= hn::AllTrue(d, hn::IsFinite(total));
  });
  return finite;
}

template <typename T>
WinogradLoops<T> Loops() {
  return {Expand<T, 4>, Expand<T, 2>, ToOutputs<T>};
}

WinogradLoops<float> FloatWinogradLoops() { return Loops<float>(); }
WinogradLoops<double> DoubleWinogradLoops() { return Loops<double>(); }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FloatWinogradLoops);
HWY_EXPORT(DoubleWinogradLoops);

template <>
WinogradLoops<float> FindWinogradLoops() {
  return OPGRAD_DISPATCH(FloatWinogradLoops)();
}

template <>
WinogradLoops<double> FindWinogradLoops() {
  return OPGRAD_DISPATCH(DoubleWinogradLoops)();
}

}  // namespace opgrad
#endif
