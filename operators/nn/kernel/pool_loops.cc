#include "opgrad/operators/nn/kernel/pool_loops.h"

#include <algorithm>

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/kernel/pool_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/operators/nn/kernel/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

// One window, for one vector of channels.
struct Taps {
  template <typename Visitor>
  HWY_INLINE void ForEach(const Visitor& visit) const {
    for (int64_t i = row.begin; i < row.end; i += row_step) {
      for (int64_t j = column.begin; j < column.end; j += column_step) visit(i + j + channel);
    }
  }

  PoolSpan row, column;
  int64_t row_step, column_step, channel;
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

template <typename D, typename T>
HWY_INLINE hn::Vec<D> Largest(D d, const Taps& taps, const T* x) {
  auto best = hn::Neg(hn::Inf(d));
  taps.ForEach([&](int64_t at) HWY_ATTR { best = Larger(best, hn::LoadU(d, x + at)); });
  return best;
}

// `y` is the window's place in the pooled image.
template <bool kMax, bool kBackward, typename D, typename T>
HWY_INLINE void PoolWindow(D d, const Taps& taps, const PoolTile<T>& tile, int64_t y) {
  const auto share = hn::Set(d, static_cast<T>(taps.row.share * taps.column.share));
  const auto add = [&](int64_t at, hn::Vec<D> value) HWY_ATTR {
    hn::StoreU(hn::Add(hn::LoadU(d, tile.out + at), value), d, tile.out + at);
  };
  if constexpr (kMax && kBackward) {
    const auto best = Largest(d, taps, tile.x);
    auto unclaimed = hn::LoadU(d, tile.dy + y);
    taps.ForEach([&](int64_t at)
                     HWY_ATTR { add(at, Claim(hn::LoadU(d, tile.x + at), best, unclaimed)); });
  } else if constexpr (kMax) {
    hn::StoreU(Largest(d, taps, tile.x), d, tile.out + y);
  } else if constexpr (kBackward) {
    const auto part = hn::Mul(hn::LoadU(d, tile.dy + y), share);
    taps.ForEach([&](int64_t at) HWY_ATTR { add(at, part); });
  } else {
    auto sum = hn::Zero(d);
    taps.ForEach([&](int64_t at) HWY_ATTR { sum = hn::Add(sum, hn::LoadU(d, tile.x + at)); });
    hn::StoreU(hn::Mul(sum, share), d, tile.out + y);
  }
}

template <typename T, bool kMax, bool kBackward>
HWY_FLATTEN void Pool(const PoolWindows& windows, const PoolTile<T>& given) {
  // Copies, which vector stores cannot be suspected of changing.
  const PoolTile<T> tile = given;
  const int64_t pitch = windows.pitch, row_step = windows.row_step;
  const int64_t column_step = windows.column_step;
  if constexpr (kBackward) {
    const int64_t runs = pitch == tile.channels ? 1 : windows.inputs;
    for (int64_t i = 0; i < runs; ++i) {
      std::fill_n(tile.out + i * pitch, windows.inputs / runs * tile.channels, T{0});
    }
  }
  int64_t y = 0;
  for (const PoolSpan row : windows.rows) {
    for (const PoolSpan column : windows.columns) {
      ForEachVector<T>(0, tile.channels, [&](auto d, int64_t c) HWY_ATTR {
        PoolWindow<kMax, kBackward>(d, {row, column, row_step, column_step, c}, tile, y + c);
      });
      y += pitch;
    }
  }
}

// Takes the widest vector that a row fills. The last one of a row overlaps the one before.
template <typename T, int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>())>
void MaxOfSquares(const T* x, const T* dy, T* out, int64_t rows, int64_t width) {
  if constexpr (kLanes > 1) {
    constexpr int64_t kFewer = kLanes * sizeof(T) > 16 ? kLanes / 2 : 1;
    if (width < kLanes) return MaxOfSquares<T, kFewer>(x, dy, out, rows, width);
  }
  constexpr hn::CappedTag<T, kLanes> d;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t next = 0; next < width; next += kLanes) {
      const int64_t column = std::min(next, width - kLanes), y = row * width + column;
      const int64_t upper = 4 * row * width + 2 * column, lower = upper + 2 * width;
      hn::Vec<decltype(d)> taps[4];
      hn::LoadInterleaved2(d, x + upper, taps[0], taps[1]);
      hn::LoadInterleaved2(d, x + lower, taps[2], taps[3]);
      const auto best = Larger(Larger(taps[0], taps[1]), Larger(taps[2], taps[3]));
      if (dy == nullptr) {
        hn::StoreU(best, d, out + y);
        continue;
      }
      auto unclaimed = hn::LoadU(d, dy + y);
#pragma GCC unroll 4
      for (auto& tap : taps) tap = Claim(tap, best, unclaimed);
      hn::StoreInterleaved2(taps[0], taps[1], d, out + upper);
      hn::StoreInterleaved2(taps[2], taps[3], d, out + lower);
    }
  }
}

template <typename T>
PoolLoops<T> Loops() {
  return {{Pool<T, true, false>, Pool<T, true, true>, Pool<T, false, false>, Pool<T, false, true>},
          MaxOfSquares<T>};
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
