#include "opgrad/operators/nn/kernel/pool_loops.h"

#include <algorithm>
#include <span>

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/kernel/pool_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

// One window.
struct Taps {
  template <typename Visitor>
  HWY_INLINE void ForEach(const Visitor& visit) const {
    for (int64_t i = row.begin; i < row.end; i += row_step) {
      for (int64_t j = column.begin; j < column.end; j += column_step) visit(i + j);
    }
  }

  PoolSpan row, column;
  int64_t row_step, column_step;
};

template <typename V>
HWY_INLINE V Larger(V best, V value) {
  return hn::IfThenElse(hn::Or(hn::Gt(value, best), hn::IsNaN(value)), value, best);
}

// The gradient of a tap. The first that wins takes all that is `unclaimed`.
template <typename V>
HWY_INLINE V Claim(V value, V best, V& unclaimed) {
  const auto wins = hn::Or(hn::Eq(value, best), hn::IsNaN(value));
  const V claimed = hn::IfThenElseZero(wins, unclaimed);
  unclaimed = hn::IfThenZeroElse(wins, unclaimed);
  return claimed;
}

template <typename Place, typename T>
HWY_INLINE row::Vec<T> Largest(Place at, const Taps& taps, const T* x) {
  auto best = hn::Neg(hn::Inf(hn::ScalableTag<T>()));
  taps.ForEach([&](int64_t tap) OPGRAD_LAMBDA { best = Larger(best, at.Load(x + tap)); });
  return best;
}

// `at` is a vector of channels, and `y` the window's place in the pooled image.
template <PoolPass kPass, bool kApart, typename Place, typename T>
HWY_INLINE void PoolWindow(Place at, const Taps& taps, const PoolTile<T>& tile, int64_t y,
                           double pixels_a_step) {
  const auto share = row::Splat(static_cast<T>(taps.row.share * taps.column.share));
  const auto add = [&](int64_t tap, row::Vec<T> value) OPGRAD_LAMBDA {
    at.Store(kApart ? value : hn::Add(at.Load(tile.out + tap), value), tile.out + tap);
  };
  if constexpr (kPass == PoolPass::kMax) {
    at.Store(Largest(at, taps, tile.x), tile.out + y);
  } else if constexpr (kPass == PoolPass::kMaxGrad) {
    const auto best = Largest(at, taps, tile.x);
    auto unclaimed = at.Load(tile.dy + y);
    taps.ForEach([&](int64_t tap)
                     OPGRAD_LAMBDA { add(tap, Claim(at.Load(tile.x + tap), best, unclaimed)); });
  } else if constexpr (kPass == PoolPass::kMaxPosition) {
    const auto best = Largest(at, taps, tile.x);
    auto unclaimed = row::Splat<T>(1), position = row::Splat<T>(0);
    taps.ForEach([&](int64_t tap) OPGRAD_LAMBDA {
      position = hn::MulAdd(Claim(at.Load(tile.x + tap), best, unclaimed),
                            row::Splat(static_cast<T>(tap * pixels_a_step)), position);
    });
    at.Store(hn::Round(position), tile.out + y);
  } else if constexpr (kPass == PoolPass::kAverageGrad) {
    const auto part = hn::Mul(at.Load(tile.dy + y), share);
    taps.ForEach([&](int64_t tap) OPGRAD_LAMBDA { add(tap, part); });
  } else {
    auto sum = row::Splat<T>(0);
    taps.ForEach([&](int64_t tap) OPGRAD_LAMBDA { sum = hn::Add(sum, at.Load(tile.x + tap)); });
    at.Store(hn::Mul(sum, share), tile.out + y);
  }
}

// A last, short vector of channels goes along a row by itself, since its stores reach into the next
// pixel and would stall the loads there.
template <typename T, PoolPass kPass, bool kApart = true>
HWY_FLATTEN void Pool(const PoolWindows& windows, const PoolTile<T>& given) {
  // Copies, which vector stores cannot be suspected of changing.
  const PoolTile<T> tile = given;
  const std::span<const PoolSpan> columns = windows.columns;
  const int64_t pitch = windows.pitch, row_step = windows.row_step;
  const int64_t column_step = windows.column_step;
  const double pixels_a_step = 1.0 / pitch;
  for (int64_t i = tile.first_row; i < tile.end_row; ++i) {
    const PoolSpan down = windows.rows[i];
    const auto pool = [&](auto at, size_t j) OPGRAD_LAMBDA {
      PoolWindow<kPass, kApart>(at, {down, columns[j], row_step, column_step}, tile,
                                (i * columns.size() + j) * pitch, pixels_a_step);
    };
    const int64_t whole = tile.channels / row::kLanes<T> * row::kLanes<T>;
    for (size_t j = 0; j < columns.size() && whole > 0; ++j) {
      for (row::Whole<T> at{0}; at.at < whole; at.at += row::kLanes<T>) pool(at, j);
    }
    for (size_t j = 0; j < columns.size() && whole < tile.channels; ++j) {
      pool(row::Rest<T>{whole, tile.channels - whole}, j);
    }
  }
}

template <typename T, PoolPass kPass>
void PoolGrad(const PoolWindows& windows, const PoolTile<T>& tile) {
  const int64_t runs = windows.pitch == tile.channels ? 1 : windows.inputs;
  for (int64_t i = 0; i < runs && !windows.tiling; ++i) {
    std::fill_n(tile.out + i * windows.pitch, windows.inputs / runs * tile.channels, T{0});
  }
  (windows.apart ? Pool<T, kPass, true> : Pool<T, kPass, false>)(windows, tile);
}

// Takes the widest vector that a row fills. The last one of a row overlaps the one before.
template <typename T, int kRows, int64_t kLanes = row::kLanes<T>>
void MaxOfHalves(const T* x, const T* dy, T* out, HalvedPlanes planes) {
  const int64_t height = planes.height / kRows, width = planes.width / 2;
  if constexpr (kLanes > 1) {
    constexpr int64_t kFewer = kLanes * sizeof(T) > 16 ? kLanes / 2 : 1;
    if (width < kLanes) return MaxOfHalves<T, kRows, kFewer>(x, dy, out, planes);
  }
  constexpr hn::CappedTag<T, kLanes> d;
  for (int64_t plane = 0; plane < planes.count; ++plane) {
    const int64_t pixels = planes.height * planes.width;
    if (dy != nullptr && kRows * height * 2 * width != pixels) {
      std::fill_n(out + plane * pixels, pixels, T{0});
    }
    for (int64_t i = 0; i < height; ++i) {
      for (int64_t next = 0; next < width; next += kLanes) {
        const int64_t j = std::min(next, width - kLanes), y = (plane * height + i) * width + j;
        const int64_t upper = plane * pixels + kRows * i * planes.width + 2 * j;
        const int64_t lower = upper + planes.width;
        hn::Vec<decltype(d)> taps[2 * kRows];
        hn::LoadInterleaved2(d, x + upper, taps[0], taps[1]);
        auto best = Larger(taps[0], taps[1]);
        if constexpr (kRows == 2) {
          hn::LoadInterleaved2(d, x + lower, taps[2], taps[3]);
          best = Larger(best, Larger(taps[2], taps[3]));
        }
        if (dy == nullptr) {
          hn::StoreU(best, d, out + y);
          continue;
        }
        auto unclaimed = hn::LoadU(d, dy + y);
#pragma GCC unroll 4
        for (auto& tap : taps) tap = Claim(tap, best, unclaimed);
        hn::StoreInterleaved2(taps[0], taps[1], d, out + upper);
        if constexpr (kRows == 2) hn::StoreInterleaved2(taps[2], taps[3], d, out + lower);
      }
    }
  }
}

template <typename T>
void MaxOfAnyHalves(const T* x, const T* dy, T* out, HalvedPlanes planes) {
  (planes.height == 1 ? MaxOfHalves<T, 1> : MaxOfHalves<T, 2>)(x, dy, out, planes);
}

template <typename T>
PoolLoops<T> Loops() {
  using enum PoolPass;
  return {{Pool<T, kMax>, PoolGrad<T, kMaxGrad>, Pool<T, kAverage>, PoolGrad<T, kAverageGrad>,
           Pool<T, kMaxPosition>},
          MaxOfAnyHalves<T>};
}

PoolLoops<float> FloatPoolLoops() { return Loops<float>(); }
PoolLoops<double> DoublePoolLoops() { return Loops<double>(); }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FloatPoolLoops);
HWY_EXPORT(DoublePoolLoops);

template <>
PoolLoops<float> FindPoolLoops() {
  return OPGRAD_DISPATCH(FloatPoolLoops)();
}

template <>
PoolLoops<double> FindPoolLoops() {
  return OPGRAD_DISPATCH(DoublePoolLoops)();
}

}  // namespace opgrad
#endif
