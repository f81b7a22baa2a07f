#include "opgrad/operators/nn/kernel/convolution_loops.h"

#include <array>

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/kernel/convolution_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <typename T, bool kAdd>
HWY_FLATTEN void MoveRows(const T* from, int64_t from_stride, T* to, int64_t to_stride,
                          int64_t rows, int64_t length) {
  for (; rows > 0; --rows, from += from_stride, to += to_stride) {
    row::ForEach<T>(0, length, [=](auto at) OPGRAD_LAMBDA {
      at.Store(kAdd ? hn::Add(at.Load(to), at.Load(from)) : at.Load(from), to);
    });
  }
}

template <typename T>
HWY_FLATTEN void StreamRows(const T* from, int64_t from_stride, T* to, int64_t to_stride,
                            int64_t rows, int64_t length) {
  constexpr hn::ScalableTag<T> d;
  const int64_t whole = length - length % row::kLanes<T>;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < whole; j += row::kLanes<T>) {
      hn::Stream(hn::LoadU(d, from + i * from_stride + j), d, to + i * to_stride + j);
    }
  }
  if (whole == length) return;
  MoveRows<T, false>(from + whole, from_stride, to + whole, to_stride, rows, length - whole);
}

// The transforms along one axis.
struct OfImages {
  template <typename V>
  static HWY_INLINE std::array<V, 4> Apply(const std::array<V, 4>& x) {
    return {hn::Sub(x[0], x[2]), hn::Add(x[1], x[2]), hn::Sub(x[2], x[1]), hn::Sub(x[3], x[1])};
  }
  template <typename V>
  static HWY_INLINE std::array<V, 4> Apply(const std::array<V, 2>& y) {
    return {y[0], hn::Add(y[0], y[1]), hn::Sub(y[0], y[1]), y[1]};
  }
};

struct ToImages {
  template <typename V>
  static HWY_INLINE std::array<V, 2> Apply(const std::array<V, 4>& m) {
    return {hn::Add(m[0], hn::Add(m[1], m[2])), hn::Add(hn::Sub(m[1], m[2]), m[3])};
  }
};

struct OfFilters {
  template <typename V>
  static HWY_INLINE V Half(V value) {
    return hn::Mul(value, hn::Set(hn::DFromV<V>(), 0.5));
  }
  template <typename V>
  static HWY_INLINE std::array<V, 4> Apply(const std::array<V, 3>& w) {
    const V ends = hn::Add(w[0], w[2]);
    return {w[0], Half(hn::Add(ends, w[1])), Half(hn::Sub(ends, w[1])), w[2]};
  }
  template <typename V>
  static HWY_INLINE std::array<V, 3> Apply(const std::array<V, 4>& u) {
    const V middle = Half(hn::Add(u[1], u[2]));
    return {hn::Add(u[0], middle), Half(hn::Sub(u[1], u[2])), hn::Add(u[3], middle)};
  }
};

// Transforms a square along both axes; from(i) and to(i) give the places of its values. Returns
// whether the results are finite, which costs nothing where that is ignored.
template <typename T, typename Transform, int kFrom, int kTo>
HWY_INLINE bool TransformSquare(int64_t channels, auto from, auto to) {
  constexpr hn::ScalableTag<T> d;
  auto total = hn::Zero(d);
  row::ForEach<T>(0, channels, [=, &total](auto at) OPGRAD_LAMBDA {
    std::array<row::Vec<T>, kFrom> line, halfway[kTo];
#pragma GCC unroll 4
    for (int i = 0; i < kFrom; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kFrom; ++j) line[j] = at.Load(from(i * kFrom + j));
      const auto across = Transform::Apply(line);
#pragma GCC unroll 4
      for (int j = 0; j < kTo; ++j) halfway[j][i] = across[j];
    }
    auto sum = hn::Zero(d);
#pragma GCC unroll 4
    for (int j = 0; j < kTo; ++j) {
      const auto column = Transform::Apply(halfway[j]);
#pragma GCC unroll 4
      for (int i = 0; i < kTo; ++i) {
        at.Store(column[i], to(i * kTo + j));
        sum = hn::Add(sum, column[i]);
      }
    }
    total = hn::Add(total, sum);
  });
  return hn::AllTrue(d, hn::IsFinite(total));
}

template <typename P>
HWY_INLINE auto Listed(P* const* places) {
  return [=](int i) OPGRAD_LAMBDA { return places[i]; };
}

template <typename P>
HWY_INLINE auto Spaced(P* first, int64_t stride) {
  return [=](int i) OPGRAD_LAMBDA { return first + i * stride; };
}

template <typename T, int kSide>
HWY_FLATTEN void Expand(const T* const* pixels, int64_t channels, T* points, int64_t stride) {
  TransformSquare<T, OfImages, kSide, 4>(channels, Listed(pixels), Spaced(points, stride));
}

template <typename T>
HWY_FLATTEN bool ToOutputs(const T* points, int64_t stride, int64_t channels, T* const* pixels) {
  return TransformSquare<T, ToImages, 4, 2>(channels, Spaced(points, stride), Listed(pixels));
}

template <typename T>
HWY_FLATTEN void FromFilters(const T* taps, int64_t tap_stride, int64_t channels, T* points,
                             int64_t point_stride) {
  TransformSquare<T, OfFilters, 3, 4>(channels, Spaced(taps, tap_stride),
                                      Spaced(points, point_stride));
}

template <typename T>
HWY_FLATTEN bool ToFilters(const T* points, int64_t point_stride, int64_t channels, T* taps,
                           int64_t tap_stride) {
  return TransformSquare<T, OfFilters, 4, 3>(channels, Spaced(points, point_stride),
                                             Spaced(taps, tap_stride));
}

template <typename T>
ConvolutionLoops<T> Loops() {
  return {MoveRows<T, false>, MoveRows<T, true>, StreamRows<T>,  Expand<T, 4>,
          Expand<T, 2>,       ToOutputs<T>,      FromFilters<T>, ToFilters<T>};
}

ConvolutionLoops<float> FloatConvolutionLoops() { return Loops<float>(); }
ConvolutionLoops<double> DoubleConvolutionLoops() { return Loops<double>(); }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FloatConvolutionLoops);
HWY_EXPORT(DoubleConvolutionLoops);

template <>
ConvolutionLoops<float> FindConvolutionLoops() {
  return OPGRAD_DISPATCH(FloatConvolutionLoops)();
}

template <>
ConvolutionLoops<double> FindConvolutionLoops() {
  return OPGRAD_DISPATCH(DoubleConvolutionLoops)();
}

}  // namespace opgrad
#endif
