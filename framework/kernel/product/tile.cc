// The loops around the register tile. A block of B stays in the second-level cache while strips of
// A, each in the first-level cache, sweep across it; C is written along its rows.

#include <cstdlib>

#include "opgrad/framework/kernel/dispatch.h"
#include "opgrad/framework/kernel/product/kernel.h"
#include "opgrad/framework/kernel/product/lookahead.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/framework/kernel/product/tile.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/product/pack-inl.h"
#include "opgrad/framework/kernel/product/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::product::HWY_NAMESPACE {
namespace {

// What can be counted on to stay in a core's first-level and second-level cache.
constexpr int64_t kNearBytes = 32 << 10;
constexpr int64_t kBlockBytes = (HWY_TARGET <= HWY_AVX3 ? 512 : 256) << 10;

// Terms that a tile sums between visits to C.
constexpr int64_t kDepth = 256;
// As many rows of B as the prefetcher can follow, for a B that is read only once.
constexpr int64_t kStreamedDepth = 16;

constexpr int64_t kStripsTogether = 8;

// Cuts rows into strips of at most kTileRows. A tile of one or two rows waits on the latency of its
// few sums, so the first strips give up two rows each to keep the last one whole.
class Strips {
 public:
  explicit Strips(int64_t rows) : rows_(rows), shortfall_(RoundUp(rows, kTileRows) - rows) {}

  int64_t count() const { return DivideUp(rows_, kTileRows); }
  int64_t begin(int64_t strip) const {
    return std::min(rows_, strip * kTileRows - std::min(2 * strip, shortfall_));
  }

 private:
  int64_t rows_, shortfall_;
};

template <typename T>
class TileKernel final : public Kernel<T> {
 public:
  // An operand is read in place if that suits the tile and it is either used once or lies close
  // together. Otherwise its stride would crowd it into a few sets of the cache.
  explicit TileKernel(const ProductSpec& spec)
      : depth_(EvenBlock(spec.k, MostDepth(spec), kBlockLanes<T>)),
        columns_(
            EvenBlock(spec.n, kBlockBytes / sizeof(T) / std::max(depth_, kDepth / 4), kColumns)),
        strips_(std::min(kStripsTogether, Strips(spec.m).count())),
        packs_a_(spec.n > kColumns && !LiesClose(depth_, spec.a.column_stride)),
        packs_b_(!spec.packed_b && (spec.b.column_stride != 1 ||
                                    (spec.m > kTileRows && !LiesClose(depth_, spec.b.row_stride)))),
        packed_b_(spec.packed_b) {}

  int64_t scratch_size() const override {
    return b_scratch_size() + (packs_a_ ? strips_ * kTileRows * depth_ : 0);
  }

  void Run(const Task<T>& task, T* scratch, ProductEpilogue epilogue) const override {
    ForEachRange(task.n, columns_, [&](Range columns) {
      ForEachRange(task.k, depth_, [&](Range terms) {
        const bool last = terms.end == task.k;
        const Task<T> block = task.Block({0, task.m}, columns).Terms(terms);
        // The last block is followed by nothing.
        Task<T> next = {};
        if (!last) {
          next = task.Block({0, task.m}, columns)
                     .Terms({terms.end, std::min(task.k, terms.end + depth_)});
        } else if (columns.end < task.n) {
          next = task.Block({0, task.m}, {columns.end, std::min(task.n, columns.end + columns_)})
                     .Terms({0, std::min(task.k, depth_)});
        }
        RunBlock(block, next, scratch, columns, last ? epilogue : ProductEpilogue());
      });
    });
  }

 private:
  static constexpr int64_t kColumns = kTileColumns<T>;

  // A block of B, as the tiles read it.
  struct Panels {
    const T* data;
    int64_t row_stride;
    int64_t step;          // From one panel to the next.
    Matrix<const T> edge;  // The last panel, if it is narrow.
  };

  static bool LiesClose(int64_t depth, int64_t stride) {
    return depth * std::abs(stride) * sizeof(T) <= kNearBytes;
  }

  static int64_t MostDepth(const ProductSpec& spec) {
    const bool streams_b = !spec.packed_b && spec.b.column_stride == 1 && spec.m <= kTileRows;
    if (streams_b && spec.n > 4 * kColumns) return kStreamedDepth;
    // Twice the visits to C cost less than packing A.
    const int64_t stride = spec.a.column_stride;
    return !LiesClose(kDepth, stride) && LiesClose(kDepth / 2, stride) ? kDepth / 2 : kDepth;
  }

  int64_t b_scratch_size() const { return depth_ * (packs_b_ ? columns_ : kColumns); }

  Panels PrepareB(const Task<T>& block, T* scratch) const {
    const int64_t whole = block.n / kColumns, step = block.k * kColumns;
    if (packed_b_) {
      const Matrix<const T> edge = {&block.b(0, whole * kColumns), kColumns, 1};
      return {block.b.data, kColumns, kColumns * block.b.column_stride, edge};
    }
    // Tiles read whole vectors, so an edge that ends within one is packed in any case.
    const bool packs_edge = packs_b_ || block.n % kLanes<T> != 0;
    const int64_t first = packs_b_ ? 0 : whole;
    PackPanels<kColumns>(
        block.b, block.k, block.n, packs_edge ? DivideUp(block.n, kColumns) - first : 0,
        [&](int64_t panel) { return (first + panel) * kColumns; }, scratch);
    if (packs_b_) return {scratch, kColumns, step, {scratch + whole * step, kColumns, 1}};
    return {block.b.data, block.b.row_stride, kColumns,
            packs_edge ? Matrix<const T>{scratch, kColumns, 1} : block.b.From(0, whole * kColumns)};
  }

  Lookahead AheadInB(const Task<T>& block) const {
    if (!packed_b_) return {block.b, block.k, block.n};
    return {Matrix<const T>{block.b.data, kColumns * block.b.column_stride, 1},
            DivideUp(block.n, kColumns), block.k * kColumns};
  }

  // The rows of the strips that are packed together from `first` on.
  Lookahead AheadInA(const Task<T>& block, const Strips& strips, int64_t first) const {
    if (block.k == 0) return {};
    const int64_t top = strips.begin(first);
    return {block.a.From(top, 0), strips.begin(first + strips_) - top, block.k};
  }

  void RunBlock(const Task<T>& block, const Task<T>& next, T* scratch, Range columns,
                ProductEpilogue epilogue) const {
    const Panels b = PrepareB(block, scratch);
    T* const a_panels = scratch + b_scratch_size();
    const Strips strips(block.m);
    Lookahead b_ahead = next.k > 0 ? AheadInB(next) : Lookahead(block.upcoming);
    for (int64_t first = 0; first < strips.count(); first += strips_) {
      const int64_t count = std::min(strips_, strips.count() - first);
      const auto begin = [&](int64_t i) { return strips.begin(first + i); };
      if (packs_a_) {
        PackPanels<kTileRows>(block.a.Transposed(), block.k, block.m, count, begin, a_panels);
      }
      Lookahead a_ahead = first + count < strips.count() ? AheadInA(block, strips, first + count)
                                                         : AheadInA(next, strips, 0);
      for (int64_t i = 0; i < count; ++i) {
        Task<T> strip = block.Block({begin(i), begin(i + 1)}, {0, block.n});
        if (packs_a_) strip.a = {a_panels + i * kTileRows * block.k, 1, kTileRows};
        Lookahead& ahead = a_ahead.done() ? b_ahead : a_ahead;
        // Strips of one tile are too short to repay a call each. Only the first are not whole.
        if (block.n <= kColumns && strip.m == kTileRows && block.c.column_stride == 1 &&
            b_ahead.done()) {
          strip.b = block.n == kColumns ? Matrix<const T>{b.data, b.row_stride, 1} : b.edge;
          MultiplyColumn(strip, count - i, kTileRows * (packs_a_ ? block.k : block.a.row_stride),
                         ahead);
          break;
        }
        RunStrip(strip, b, ahead);
      }
      Finish(epilogue, {begin(0), begin(count)}, columns);
    }
  }

  static void RunStrip(Task<T>& strip, const Panels& b, Lookahead& ahead) {
    const int64_t whole = strip.n / kColumns;
    const int64_t direct = strip.c.column_stride == 1 ? whole : 0;
    strip.b = {b.data, b.row_stride, 1};
    if (direct > 0) {
      TileFunction<T>(strip.m, kTileVectors)(strip, {direct, 0, b.step, kColumns, kLanes<T>},
                                             ahead);
    }
    for (int64_t i = direct; i * kColumns < strip.n; ++i) {
      Task<T> tile = strip;
      tile.n = std::min(kColumns, strip.n - i * kColumns);
      tile.b = i < whole ? Matrix<const T>{b.data + i * b.step, b.row_stride, 1} : b.edge;
      tile.c = strip.c.From(0, i * kColumns);
      MultiplyTile(tile, ahead);
    }
  }

  int64_t depth_, columns_;  // Of a block of B.
  int64_t strips_;           // Packed together, and handed to the epilogue together.
  bool packs_a_, packs_b_, packed_b_;
};

KernelPtr<float> MakeFloatTiles(const ProductSpec& spec) {
  return std::make_unique<TileKernel<float>>(spec);
}

KernelPtr<double> MakeDoubleTiles(const ProductSpec& spec) {
  return std::make_unique<TileKernel<double>>(spec);
}

void PackAllPanels(const ProductSpec& spec, const void* b, void* panels) {
  const auto pack = [&]<typename T>(const T* from) HWY_ATTR {
    constexpr int64_t kColumns = kTileColumns<T>;
    const Matrix<const T> whole = {from, spec.b.row_stride, spec.b.column_stride};
    ParallelFor(DivideUp(spec.n, kColumns), kCheapGrain / kColumns / spec.k,
                [&](int64_t begin, int64_t end) HWY_ATTR {
                  PackPanels<kColumns>(
                      whole, spec.k, spec.n, end - begin,
                      [&](int64_t panel) { return (begin + panel) * kColumns; },
                      static_cast<T*>(panels) + begin * kColumns * spec.k);
                });
  };
  spec.dtype == DType::kFloat32 ? pack(static_cast<const float*>(b))
                                : pack(static_cast<const double*>(b));
}

TileShape ShapeOfTiles(DType dtype) {
  const int64_t lanes = dtype == DType::kFloat32 ? kLanes<float> : kLanes<double>;
  return {kTileVectors * lanes, lanes};
}

}  // namespace
}  // namespace opgrad::product::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad::product {

HWY_EXPORT(MakeFloatTiles);
HWY_EXPORT(MakeDoubleTiles);
HWY_EXPORT(PackAllPanels);
HWY_EXPORT(ShapeOfTiles);

template <>
KernelPtr<float> MakeTileKernel(const ProductSpec& spec) {
  return OPGRAD_DISPATCH(MakeFloatTiles)(spec);
}

template <>
KernelPtr<double> MakeTileKernel(const ProductSpec& spec) {
  return OPGRAD_DISPATCH(MakeDoubleTiles)(spec);
}

void PackWholeB(const ProductSpec& spec, const void* b, void* panels) {
  OPGRAD_DISPATCH(PackAllPanels)(spec, b, panels);
}

TileShape TileShapeFor(DType dtype) { return OPGRAD_DISPATCH(ShapeOfTiles)(dtype); }

}  // namespace opgrad::product
#endif
