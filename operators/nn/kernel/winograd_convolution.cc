// 3x3 convolution by Winograd's F(2x2, 3x3), after Lavin and Gray: 16 multiplications a tile and
// pair of channels in place of 36. A block of tiles is transformed, goes through 16 matrix products
// and is transformed back, all within the second-level cache.
//
// Larger tiles would save more, but lose digits and mix in pixels from outside a window. These only
// add and halve. They do turn infinities into NaN, so a result that is not finite is computed again
// the direct way.

#include <algorithm>
#include <cmath>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/operators/nn/kernel/convolution.h"
#include "opgrad/operators/nn/kernel/convolution_loops.h"
#include "opgrad/operators/nn/kernel/filter_forms.h"

namespace opgrad {
namespace {

constexpr int64_t kBlockBytes = 256 << 10;

// Fewer tiles would not repay reading the filters for a block, or transforming them at all.
constexpr int64_t kLeastTilesInBlock = 48;
constexpr int64_t kLeastTiles = 128;

// Larger filters do not stay in a core's cache. Threads then share each block and divide the
// points, so that each filter is read once for it.
constexpr int64_t kMostOwnFilterBytes = 1 << 20;
constexpr int64_t kTilesInSharedBlock = 400;

int64_t Halves(int64_t size) { return (size + 1) / 2; }

// The images on one side of the convolution, as tiles see them.
struct Side {
  Side(const Images& images, int64_t top, int64_t left)
      : height(images.spatial[0]),
        width(images.spatial[1]),
        channels(images.channels),
        top(top),
        left(left) {}

  int64_t height, width, channels;
  int64_t top, left;  // The padding before the first tile.
};

// The gradient of X is a convolution from Y, with the filters turned around.
template <typename T>
class Winograd {
 public:
  Winograd(const KernelContext& k, const ConvGeometry& g)
      : g_(g),
        buffers_(k, g.result),
        from_(g.result == ConvResult::kX
                  ? Side(g.y, 2 - g.window.rows.before, 2 - g.window.columns.before)
                  : Side(g.x, g.window.rows.before, g.window.columns.before)),
        to_(g.result == ConvResult::kX ? g.x : g.y, 0, 0),
        in_(from_.channels),
        out_(to_.channels),
        down_(Halves(to_.height)),
        across_(Halves(to_.width)),
        rows_(g.x.batch * down_),
        shared_(kWinogradPoints * in_ * out_ * sizeof(T) > kMostOwnFilterBytes),
        block_(BlockRows()),
        blocks_(DivideUp(rows_, block_)),
        parts_(shared_ ? 1 : PartCount(blocks_, 1)),
        whole_(Product(block_)),
        last_(Product((rows_ - 1) % block_ + 1)),
        from_points_(k, parts_, kWinogradPoints * TileStride(in_)),
        to_points_(k, parts_, kWinogradPoints * TileStride(out_)),
        outside_(k.ThreadScratch<T>(std::max(in_, out_))),
        product_(
            k.ThreadScratch<std::byte>(std::max(whole_.scratch_bytes(), last_.scratch_bytes()))) {
    if (to_weights()) {
      sums_ = PartScratch<T>(k, parts_, kWinogradPoints * SumStride());
      direct_ = BindPatchConvolution<T>(k, g);
    } else {
      filters_ = k.Prepared("W", FiltersForWinograd<T>(g));
      epilogue_ = &k.AllowEpilogue();
    }
    k.NoteParts(PartCount(rows_, 1));
  }

  void operator()() const {
    ParallelParts(parts_, [&](int part) {
      if (to_weights() && blocks_ > parts_)
        std::fill_n(sums_[part], kWinogradPoints * SumStride(), 0);
      for (int64_t i = PartBegin(blocks_, parts_, part); i < PartBegin(blocks_, parts_, part + 1);
           ++i) {
        RunBlock({i * block_, std::min(rows_, (i + 1) * block_)}, part);
      }
    });
    if (to_weights() && !FiltersFromWinograd(g_, sums_, parts_, SumStride(), buffers_.out.data())) {
      direct_();
    }
  }

 private:
  bool to_weights() const { return g_.result == ConvResult::kW; }
  const T* source() const { return (g_.result == ConvResult::kX ? buffers_.y : buffers_.x).data(); }

  // A cache line more keeps the points of a tile out of each other's sets.
  int64_t TileStride(int64_t channels) const {
    return block_ * across_ * channels + kAlignment / sizeof(T);
  }
  int64_t SumStride() const { return in_ * out_ + kAlignment / sizeof(T); }

  // Each part gets as many blocks.
  int64_t BlockRows() const {
    const int64_t fitting = kBlockBytes / sizeof(T) / kWinogradPoints / (in_ + out_);
    const int64_t least = (to_weights() ? 2 : 1) * kLeastTilesInBlock;  // Sums are also written.
    const int64_t tiles = shared_ ? kTilesInSharedBlock : std::max(fitting, least);
    const int64_t rows = std::max<int64_t>((tiles + across_ / 2) / across_, 1);
    const int64_t parts = shared_ ? 1 : ThreadCount();
    const int64_t blocks = parts * std::max<int64_t>(rows_ / parts / rows, 1);
    return DivideUp(rows_, blocks);
  }

  MatrixProduct Product(int64_t rows) const {
    const int64_t tiles = rows * across_;
    ProductSpec spec = {DTypeOf<T>(), tiles, out_, in_, {in_, 1}, {}, out_};
    if (to_weights())
      spec = {DTypeOf<T>(), out_, in_, tiles, {1, out_}, {in_, 1}, in_, blocks_ > parts_};
    spec.packed_b = !to_weights();
    return MatrixProduct(spec, 1);
  }

  // Calls work(range, thread) on ranges that cover `all`: one, unless threads share the block.
  void Divide(IndexRange all, int part, const auto& work) const {
    const int threads = parts_ == 1 ? PartCount(all.size(), 1) : 1;
    ParallelParts(threads, [&](int thread) {
      work(IndexRange{all.begin + PartBegin(all.size(), threads, thread),
                      all.begin + PartBegin(all.size(), threads, thread + 1)},
           part + thread);
    });
  }

  // Calls visit(tile, its kSide by kSide pixels) for some rows of tiles, of which the first has the
  // number `tile`. `outside` stands for every pixel beyond an image.
  template <int kSide, typename P>
  void ForEachTile(const Side& side, P* data, IndexRange lines, int64_t tile, P* outside,
                   const auto& visit) const {
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      P* rows[kSide];
      for (int i = 0; i < kSide; ++i) {
        const int64_t y = 2 * (line % down_) + i - side.top;
        const int64_t at = (line / down_ * side.height + y) * side.width * side.channels;
        rows[i] = y >= 0 && y < side.height ? data + at : nullptr;
      }
      for (int64_t left = -side.left; left < 2 * across_ - side.left; left += 2) {
        P* pixels[kSide * kSide];
#pragma GCC unroll 16
        for (int i = 0; i < kSide * kSide; ++i) {
          const int64_t x = left + i % kSide;
          const bool inside = rows[i / kSide] != nullptr && x >= 0 && x < side.width;
          pixels[i] = inside ? rows[i / kSide] + x * side.channels : outside;
        }
        visit(tile++, pixels);
      }
    }
  }

  void RunBlock(IndexRange block, int part) const {
    const int64_t from_stride = TileStride(in_), to_stride = TileStride(out_);
    T *const from = from_points_[part], *const to = to_points_[part];
    Divide(block, part, [&](IndexRange lines, int thread) {
      const int64_t first = (lines.begin - block.begin) * across_;
      const T* const zeros = outside_[thread];
      std::fill_n(outside_[thread], std::max(in_, out_), 0);
      ForEachTile<4>(from_, source(), lines, first, zeros,
                     [&](int64_t tile, const T* const* pixels) {
                       loops_.from_inputs(pixels, in_, from + tile * in_, from_stride);
                     });
      if (!to_weights()) return;
      ForEachTile<2>(to_, buffers_.y.data(), lines, first, zeros,
                     [&](int64_t tile, const T* const* pixels) {
                       loops_.from_outputs(pixels, out_, to + tile * out_, to_stride);
                     });
    });
    const MatrixProduct& multiply = block.size() == block_ ? whole_ : last_;
    Divide({0, kWinogradPoints}, part, [&](IndexRange points, int thread) {
      for (int64_t point = points.begin; point < points.end; ++point) {
        const T* const a = from + point * from_stride;
        T* const y = to + point * to_stride;
        const ThreadMemory scratch = product_.From(thread);
        if (to_weights()) {
          multiply(y, a, sums_[part] + point * SumStride(), scratch, {}, Upcoming(block, point));
        } else {
          multiply(a, &filters_[filters_.size() / kWinogradPoints * point], y, scratch, {},
                   Upcoming(block, point));
        }
      }
    });
    if (to_weights()) return;
    Divide(block, part, [&](IndexRange lines, int thread) {
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        FinishLine(line, to + (line - block.begin) * across_ * out_, thread);
      }
    });
  }

  // The transforms would wait on memory, so each product fetches a share of the pixels that they
  // touch next: first those of one side, then those of the other. Shared blocks are too large.
  std::span<const std::byte> Upcoming(IndexRange block, int64_t point) const {
    if (shared_) return {};
    constexpr int kShares = kWinogradPoints / 2;
    const auto share = [&](const Side& side, const T* data, IndexRange lines) {
      const int64_t begin = FirstValue(side, lines.begin);
      const int64_t size = (FirstValue(side, lines.end) - begin) / kShares;
      return std::as_bytes(std::span(data + begin + point % kShares * size, size));
    };
    const IndexRange next = {block.end, std::min(rows_, block.end + block_)};
    if (point < kShares) return share(from_, source(), next);
    return to_weights() ? share(to_, buffers_.y.data(), next)
                        : share(to_, buffers_.out.data(), block);
  }

  void FinishLine(int64_t line, const T* points, int thread) const {
    bool finite = true;
    ForEachTile<2>(to_, buffers_.out.data(), {line, line + 1}, 0, outside_[thread],
                   [&](int64_t tile, T* const* pixels) {
                     finite &=
                         loops_.to_outputs(points + tile * out_, TileStride(out_), out_, pixels);
                   });
    const int64_t begin = FirstValue(to_, line), end = FirstValue(to_, line + 1);
    for (int64_t at = begin; at < end && !finite; ++at) {
      if (!std::isfinite(buffers_.out[at])) buffers_.out[at] = Direct(at);
    }
    if (*epilogue_) (*epilogue_)(thread, begin, end - begin, 1, 0);
  }

  // Where the two rows of pixels start that belong to a row of tiles.
  int64_t FirstValue(const Side& side, int64_t line) const {
    const int64_t row = std::min(2 * (line % down_), side.height);
    return (line / down_ * side.height + row) * side.width * side.channels;
  }

  // Nothing undoes a NaN, so images that are full of them take no longer than others.
  T Direct(int64_t result) const {
    const int64_t out = result % out_, pixel = result / out_, row = pixel / to_.width;
    T sum = 0;
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int64_t y = row % to_.height + tap / 3 - from_.top;
      const int64_t x = pixel % to_.width + tap % 3 - from_.left;
      if (y < 0 || y >= from_.height || x < 0 || x >= from_.width) continue;
      const T* const values =
          source() + ((row / to_.height * from_.height + y) * from_.width + x) * in_;
      for (int64_t in = 0; in < in_ && !std::isnan(sum); ++in) {
        sum += values[in] * buffers_.w[g_.result == ConvResult::kX ? (in * out_ + out) * 9 + 8 - tap
                                                                   : (out * in_ + in) * 9 + tap];
      }
    }
    return sum;
  }

  ConvGeometry g_;
  ConvBuffers<T> buffers_;
  Side from_, to_;
  int64_t in_, out_;       // Channels.
  int64_t down_, across_;  // The tiles of an image.
  int64_t rows_;           // Of tiles, in all images.
  bool shared_;
  int64_t block_, blocks_;  // The rows of a block, and how many there are.
  int parts_;
  MatrixProduct whole_, last_;
  PartScratch<T> from_points_, to_points_;  // [points][tiles][channels]
  ThreadBuffer<T> outside_;
  ThreadBuffer<std::byte> product_;
  PartScratch<T> sums_;  // [points][out][in]
  Buffer<const std::byte> filters_{nullptr, 0};
  const Epilogue* epilogue_ = nullptr;
  Call direct_;
  ConvolutionLoops<T> loops_ = FindConvolutionLoops<T>();
};

bool Suits(const KernelContext& k, const ConvGeometry& g) {
  for (const WindowAxis& a : {g.window.rows, g.window.columns}) {
    if (a.size != 3 || a.stride != 1 || a.dilation != 1) return false;
  }
  const Shape& size = (g.result == ConvResult::kX ? g.x : g.y).spatial;
  const int64_t tiles = Halves(size[0]) * Halves(size[1]);
  // Products grow with in * out and transforms with in + out, and odd sizes leave tiles part empty.
  if (g.w[0] * g.w[1] < 8 * (g.w[0] + g.w[1]) || 3 * size.count() < 8 * tiles) return false;
  const bool transformed_once = g.result != ConvResult::kW && k.IsReused("W");
  return g.x.batch * tiles >= (transformed_once ? kLeastTilesInBlock : kLeastTiles);
}

}  // namespace

template <typename T>
Call BindWinogradConvolution(const KernelContext& k, const ConvGeometry& g) {
  return Suits(k, g) ? Call(Winograd<T>(k, g)) : Call();
}

template Call BindWinogradConvolution<float>(const KernelContext&, const ConvGeometry&);
template Call BindWinogradConvolution<double>(const KernelContext&, const ConvGeometry&);

}  // namespace opgrad
