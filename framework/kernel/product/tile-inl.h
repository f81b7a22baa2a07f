// The innermost loop of the matrix product: a tile of C held in registers. Compiled once for each
// instruction set.

#if defined(OPGRAD_PRODUCT_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_PRODUCT_TILE_INL_H_
#undef OPGRAD_PRODUCT_TILE_INL_H_
#else
#define OPGRAD_PRODUCT_TILE_INL_H_
#endif

#include <hwy/highway.h>

#include <array>
#include <utility>

#include "opgrad/framework/kernel/product/lookahead.h"
#include "opgrad/framework/kernel/product/pack-inl.h"
#include "opgrad/framework/kernel/product/task.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::product::HWY_NAMESPACE {

// A tile needs a register for each sum, one for each vector of B and one for an element of A.
inline constexpr int kRegisters = HWY_ARCH_ARM_A64 || HWY_TARGET <= HWY_AVX3 ? 32 : 16;
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = (kRegisters - 1) / (kTileRows + 1);
template <typename T>
inline constexpr int kTileColumns = kTileVectors * kLanes<T>;

// Tiles of one shape, side by side or one below the other. The steps are in elements.
struct TileRun {
  int64_t count;
  int64_t a_step, b_step, c_step;
  int64_t last_lanes;  // Of a tile's last vector, that lie in C. B is read in whole vectors.
};

// B and C have packed rows.
template <typename T, int kRows, int kVectors>
void MultiplyTiles(const Task<T>& task, const TileRun& run, Lookahead& ahead) {
  constexpr hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  const int64_t a_row_stride = task.a.row_stride, a_column_stride = task.a.column_stride;
  const int64_t b_row_stride = task.b.row_stride, c_row_stride = task.c.row_stride;
  const int64_t last_lanes = run.last_lanes;
  for (int64_t tile = 0; tile < run.count; ++tile) {
    T* const c = task.c.data + tile * run.c_step;
    V sums[kRows][kVectors];
    const T* c_row = c;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i, c_row += c_row_stride) {
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) {
        if (j * sizeof(V) % kAlignment == 0) __builtin_prefetch(c_row + j * kLanes<T>, 1);
        sums[i][j] = hn::Zero(d);
      }
    }

    const T* a = task.a.data + tile * run.a_step;
    const T* b = task.b.data + tile * run.b_step;
    const auto add_term = [&]() OPGRAD_LAMBDA {
      V b_row[kVectors];
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) b_row[j] = hn::LoadU(d, b + j * kLanes<T>);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) {
        const V a_element = hn::Set(d, a[i * a_row_stride]);
#pragma GCC unroll 4
        for (int j = 0; j < kVectors; ++j) sums[i][j] = hn::MulAdd(a_element, b_row[j], sums[i][j]);
      }
      a += a_column_stride;
      b += b_row_stride;
    };
    int64_t left = task.k;
    if constexpr (kVectors == kTileVectors && kRows + 2 >= kTileRows) {
      while (left >= 2 && !ahead.done()) {
        auto [line, lines] = ahead.Take(left / 2);
        for (left -= 2 * lines; lines > 0; --lines, line += kAlignment) {
          __builtin_prefetch(line, 0, 2);
          add_term();
          add_term();
        }
      }
    }
#pragma GCC unroll 2
    for (; left > 0; --left) add_term();

    const auto store = [&](const auto& finish) OPGRAD_LAMBDA {
      T* out = c;
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i, out += c_row_stride) {
#pragma GCC unroll 4
        for (int j = 0; j < kVectors; ++j) {
          const auto write = [&](auto at)
                                 OPGRAD_LAMBDA { at.Store(finish(sums[i][j], at, out), out); };
          if (j + 1 < kVectors || last_lanes == kLanes<T>) {
            write(row::Whole<T>{j * kLanes<T>});
          } else {
            write(row::Rest<T>{j * kLanes<T>, last_lanes});
          }
        }
      }
    };
    const V alpha = hn::Set(d, task.alpha);
    if (task.accumulate) {
      store([&](V sum, auto at, const T* out)
                OPGRAD_LAMBDA { return hn::MulAdd(sum, alpha, at.Load(out)); });
    } else if (task.alpha != 1) {
      store([&](V sum, auto, const T*) OPGRAD_LAMBDA { return hn::Mul(sum, alpha); });
    } else {
      store([](V sum, auto, const T*) OPGRAD_LAMBDA { return sum; });
    }
  }
}

// MultiplyTiles for a shape chosen at run time, up to kTileRows by kTileVectors.
template <typename T>
auto TileFunction(int64_t rows, int64_t vectors) {
  static constexpr auto kTable = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    return std::array{&MultiplyTiles<T, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
  }(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  return kTable[(rows - 1) * kTileVectors + vectors - 1];
}

// Runs `count` tiles of any width, one below the other. Rows of B are read up to a whole vector.
template <typename T>
void MultiplyColumn(const Task<T>& task, int64_t count, int64_t a_step, Lookahead& ahead) {
  const int64_t vectors = DivideUp(task.n, kLanes<T>), lanes = task.n - (vectors - 1) * kLanes<T>;
  TileFunction<T>(task.m, vectors)(task, {count, a_step, 0, task.m * task.c.row_stride, lanes},
                                   ahead);
}

// Runs one tile, whatever the layout of C.
template <typename T>
void MultiplyTile(const Task<T>& task, Lookahead& ahead) {
  if (task.c.column_stride == 1) return MultiplyColumn(task, 1, 0, ahead);
  HWY_ALIGN T result[kTileRows * kTileColumns<T>];
  Task<T> whole = task;
  whole.n = RoundUp(task.n, kLanes<T>);
  MultiplyColumn(whole.Into(result), 1, 0, ahead);
  for (int64_t i = 0; i < task.m; ++i) {
    for (int64_t j = 0; j < task.n; ++j) {
      const T value = result[i * whole.n + j];
      task.c(i, j) = task.accumulate ? task.c(i, j) + value : value;
    }
  }
}

}  // namespace opgrad::product::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
