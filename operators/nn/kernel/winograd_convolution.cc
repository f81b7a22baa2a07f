// 3x3 convolution by Winograd's F(2x2, 3x3), after Lavin and Gray: 16 multiplications a tile and
// pair of channels in place of 36. A block of tiles is transformed, goes through 16 matrix products
// and is transformed back, all within the second-level cache.
//
// Larger tiles would save more, but lose digits and mix in pixels from outside a window. These only
// add and halve. They do turn infinities into NaN, so a result that is not finite is computed again
// the direct way.

#include <algorithm>
#include <atomic>
#include <cmath>

#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/operators/nn/kernel/convolution.h"
#include "opgrad/operators/nn/kernel/transpose.h"
#include "opgrad/operators/nn/kernel/winograd_filter.h"
#include "opgrad/operators/nn/kernel/winograd_loops.h"

namespace opgrad {
namespace {

constexpr int64_t kBlockBytes = 256 << 10;

// Fewer tiles would not repay reading the weights for a block, or transforming them at all.
constexpr int64_t kLeastTilesInBlock = 48;
constexpr int64_t kLeastTiles = 128;

int64_t Halves(int64_t size) { return (size + 1) / 2; }

// The images on one side of the convolution, as tiles see them.
struct Side {
  Images images;
  int64_t top, left;  // The padding before the first tile.
};

// The gradient of X is a convolution from Y, with the filters turned around.
template <typename T>
class Winograd {
 public:
  Winograd(const KernelContext& k, const ConvGeometry& g)
      : result_(g.result),
        buffers_(k, g.result),
        from_(result_ == ConvResult::kX
                  ? Side{g.y, 2 - g.window.rows.before, 2 - g.window.columns.before}
                  : Side{g.x, g.window.rows.before, g.window.columns.before}),
        to_{result_ == ConvResult::kX ? g.x : g.y, 0, 0},
        in_(from_.images.channels),
        out_(to_.images.channels),
        down_(Halves(to_.images.spatial[0])),
        across_(Halves(to_.images.spatial[1])),
        rows_(g.x.batch * down_),
        block_(BlockRows()),
        blocks_((rows_ + block_ - 1) / block_),
        parts_(PartCount(blocks_, 1)),
        whole_(Product(block_)),
        last_(Product((rows_ - 1) % block_ + 1)),
        direct_(BindUnfoldedConvolution<T>(k, g)) {
    const int64_t widest = std::max(g.x.spatial[1] * g.x.channels, g.y.spatial[1] * g.y.channels);
    for (int part = 0; part < parts_; ++part) {
      const bool own_filters = part == 0 || result_ == ConvResult::kW;
      scratch_.push_back(
          {k.Scratch<T>(kWinogradPoints * TileStride(in_)),
           k.Scratch<T>(kWinogradPoints * TileStride(out_)),
           own_filters ? k.Scratch<T>(kWinogradPoints * FilterStride()) : scratch_[0].filters,
           k.Scratch<T>(g.x.channels_last ? 0 : (2 * block_ + 2) * widest),
           k.Scratch<T>(std::max(in_, out_)),
           k.Scratch<std::byte>(std::max(whole_.scratch_bytes(), last_.scratch_bytes()))});
    }
  }

  void operator()() const {
    if (result_ != ConvResult::kW) TransformWeights();
    std::atomic<bool> finite = true;
    ParallelParts(parts_, [&](int part) {
      const PartScratch& s = scratch_[part];
      if (result_ == ConvResult::kW) std::ranges::fill(s.filters, 0);
      for (int64_t i = PartBegin(blocks_, parts_, part); i < PartBegin(blocks_, parts_, part + 1);
           ++i) {
        if (!RunBlock({i * block_, std::min(rows_, (i + 1) * block_)}, s)) finite = false;
      }
    });
    if (result_ == ConvResult::kW) finite = RestoreWeights();
    if (!finite) direct_();
  }

 private:
  struct PartScratch {
    Buffer<T> from, to;  // [points][tiles][channels]
    Buffer<T> filters;   // [points][in][out]
    Buffer<T> staged;    // Some rows of an image, with channels last.
    Buffer<T> outside;   // Stands for every pixel beyond an image.
    Buffer<std::byte> product;
  };

  // A cache line more keeps the points of a tile out of each other's sets.
  int64_t TileStride(int64_t channels) const {
    return block_ * across_ * channels + kAlignment / sizeof(T);
  }
  int64_t FilterStride() const { return in_ * out_ + kAlignment / sizeof(T); }

  int64_t BlockRows() const {
    const int64_t fitting = kBlockBytes / sizeof(T) / kWinogradPoints / (in_ + out_);
    const int64_t rows = std::max(fitting, kLeastTilesInBlock) / across_;
    return std::clamp<int64_t>(rows, 1, (rows_ + ThreadCount() - 1) / ThreadCount());
  }

  MatrixProduct Product(int64_t rows) const {
    const int64_t tiles = rows * across_;
    return MatrixProduct(
        result_ == ConvResult::kW
            ? ProductSpec{DTypeOf<T>(), in_, out_, tiles, {1, in_}, {out_, 1}, out_, true}
            : ProductSpec{DTypeOf<T>(), tiles, out_, in_, {in_, 1}, {out_, 1}, out_},
        1);
  }

  // Calls visit(place among the transformed filters, offset in W) for each pair of channels.
  void ForEachFilter(const auto& visit) const {
    // A cache line of filters at a time keeps both sides to a few streams.
    constexpr int64_t kLine = kAlignment / sizeof(T);
    ParallelFor(in_, kCheapGrain / kWinogradPoints / out_, [&](int64_t begin, int64_t end) {
      const bool same_order = result_ == ConvResult::kX;
      const int64_t step = same_order ? out_ : kLine;
      for (int64_t first = 0; first < out_; first += step) {
        for (int64_t i = begin; i < end; ++i) {
          for (int64_t o = first; o < std::min(first + step, out_); ++o) {
            visit(i * out_ + o, 9 * (same_order ? i * out_ + o : o * in_ + i));
          }
        }
      }
    });
  }

  void TransformWeights() const {
    const bool turned = result_ == ConvResult::kX;
    ForEachFilter([turned, w = buffers_.w.data(), filters = scratch_[0].filters.data(),
                   stride = FilterStride()](int64_t place, int64_t at) {
      TransformFilter<T, 3, 4>(
          [&](int tap) { return w[at + (turned ? 8 - tap : tap)]; },
          [&](int point, T value) { filters[point * stride + place] = value; });
    });
  }

  bool RestoreWeights() const {
    const Buffer<T>& sums = scratch_[0].filters;
    for (int part = 1; part < parts_; ++part) {
      std::ranges::transform(sums, scratch_[part].filters, sums.begin(), std::plus());
    }
    ForEachFilter([w = buffers_.out.data(), filters = sums.data(), stride = FilterStride()](
                      int64_t place, int64_t at) {
      TransformFilter<T, 4, 3>([&](int point) { return filters[point * stride + place]; },
                               [&](int tap, T value) { w[at + tap] = value; });
    });
    return std::ranges::all_of(buffers_.out, [](T value) { return std::isfinite(value); });
  }

  // Calls visit(tile of the block, its kSide by kSide pixels), to read them if P is const and else
  // to write them.
  template <int kSide, typename P>
  void ForEachTile(const Side& side, P* data, IndexRange block, const PartScratch& s,
                   const auto& visit) const {
    const Images& images = side.images;
    const int64_t height = images.spatial[0], width = images.spatial[1], channels = images.channels;
    if constexpr (std::is_const_v<P>) std::ranges::fill(s.outside, 0);
    for (int64_t done = block.begin, tile = 0; done < block.end;) {
      // The block's rows of tiles within one image, and the rows of pixels under them.
      const int64_t first = done % down_, last = std::min(down_, first + block.end - done);
      const int64_t top = std::clamp<int64_t>(2 * first - side.top, 0, height);
      const int64_t bottom = std::clamp<int64_t>(2 * last + kSide - 2 - side.top, 0, height);
      const int64_t count = (bottom - top) * width, plane = height * width;
      P* const stored = data + images.At(done / down_, 0) + top * width * images.pixel_stride();
      P* const packed = images.channels_last ? stored : s.staged.data();
      if constexpr (std::is_const_v<P>) {
        if (packed != stored) transpose_(stored, plane, channels, count, s.staged.data(), channels);
      }
      for (int64_t row = first; row < last; ++row) {
        for (int64_t column = 0; column < across_; ++column) {
          P* pixels[kSide * kSide];
#pragma GCC unroll 16
          for (int i = 0; i < kSide * kSide; ++i) {
            const int64_t y = 2 * row + i / kSide - side.top,
                          x = 2 * column + i % kSide - side.left;
            const bool inside = y >= 0 && y < height && x >= 0 && x < width;
            pixels[i] = inside ? packed + ((y - top) * width + x) * channels : s.outside.data();
          }
          visit(tile++, pixels);
        }
      }
      if constexpr (!std::is_const_v<P>) {
        if (packed != stored) transpose_(packed, channels, count, channels, stored, plane);
      }
      done += last - first;
    }
  }

  // Returns whether the pixels that it wrote are finite.
  bool RunBlock(IndexRange block, const PartScratch& s) const {
    const int64_t from_stride = TileStride(in_), to_stride = TileStride(out_);
    const bool to_weights = result_ == ConvResult::kW;
    const T* const source = (result_ == ConvResult::kX ? buffers_.y : buffers_.x).data();
    ForEachTile<4>(from_, source, block, s, [&](int64_t tile, const T* const* pixels) {
      loops_.from_inputs(pixels, in_, &s.from[tile * in_], from_stride);
    });
    if (to_weights) {
      ForEachTile<2>(to_, buffers_.y.data(), block, s, [&](int64_t tile, const T* const* pixels) {
        loops_.from_outputs(pixels, out_, &s.to[tile * out_], to_stride);
      });
    }
    const MatrixProduct& product = block.size() == block_ ? whole_ : last_;
    for (int point = 0; point < kWinogradPoints; ++point) {
      T *const filters = &s.filters[point * FilterStride()], *const to = &s.to[point * to_stride];
      product(&s.from[point * from_stride], to_weights ? to : filters, to_weights ? filters : to,
              s.product.data());
    }
    if (to_weights) return true;
    bool finite = true;
    ForEachTile<2>(to_, buffers_.out.data(), block, s, [&](int64_t tile, T* const* pixels) {
      finite &= loops_.to_outputs(&s.to[tile * out_], to_stride, out_, pixels);
    });
    return finite;
  }

  ConvResult result_;
  ConvBuffers<T> buffers_;
  Side from_, to_;
  int64_t in_, out_;       // Channels.
  int64_t down_, across_;  // The tiles of an image.
  int64_t rows_, block_;   // Rows of tiles: in all images, and in a block.
  int64_t blocks_;
  int parts_;
  MatrixProduct whole_, last_;
  Call direct_;
  WinogradLoops<T> loops_ = FindWinogradLoops<T>();
  TransposeLoop<T> transpose_ = FindTransposeLoop<T>();
  std::vector<PartScratch> scratch_;
};

bool Suits(const ConvGeometry& g) {
  for (const WindowAxis& a : {g.window.rows, g.window.columns}) {
    if (a.size != 3 || a.stride != 1 || a.dilation != 1) return false;
  }
  const Shape& size = (g.result == ConvResult::kX ? g.x : g.y).spatial;
  const int64_t tiles = Halves(size[0]) * Halves(size[1]);
  const int64_t filters = g.w[0] * g.w[1];
  // Products grow with in * out and transforms with in + out, and odd sizes leave tiles part empty.
  if (g.groups > 1 || filters < 8 * (g.w[0] + g.w[1]) || 3 * size.count() < 8 * tiles) return false;
  // Filters that outgrow the caches cost more each to transform.
  return g.x.batch * tiles >= std::clamp(filters / (4 * kLeastTiles), kLeastTiles, 4 * kLeastTiles);
}

}  // namespace

template <typename T>
Call BindWinogradConvolution(const KernelContext& k, const ConvGeometry& g) {
  return Suits(g) ? Call(Winograd<T>(k, g)) : Call();
}

template Call BindWinogradConvolution<float>(const KernelContext&, const ConvGeometry&);
template Call BindWinogradConvolution<double>(const KernelContext&, const ConvGeometry&);

}  // namespace opgrad
