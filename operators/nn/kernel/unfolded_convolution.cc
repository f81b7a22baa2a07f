// Convolution as matrix products. The windows of a band of output pixels are unfolded into a matrix
// with a row for each weight of a filter and a column for each pixel. Then Y = W columns,
// dW = dY columns', and dX is W' dY folded back.

#include <algorithm>

#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/operators/nn/kernel/convolution.h"

namespace opgrad {
namespace {

// The columns stay in the second-level cache, unless that would make products too narrow.
constexpr int64_t kBandBytes = 256 << 10;
constexpr int64_t kBandStep = 64;

template <typename T>
class Unfolded {
 public:
  Unfolded(const KernelContext& k, const ConvGeometry& g)
      : g_(g),
        buffers_(k, g.result),
        depth_(g.group_inputs() * g.window.taps()),
        band_(std::min(
            g.window.outputs(),
            std::max<int64_t>(kBandBytes / sizeof(T) / depth_ / kBandStep, 1) * kBandStep)),
        items_(g.x.batch * g.groups),
        parts_(
            PartCount(items_, 8 * kCheapGrain / g.window.outputs() / depth_ / g.group_outputs())),
        whole_(Product(band_)),
        last_(Product((g.window.outputs() - 1) % band_ + 1)) {
    for (int64_t tap = 0; tap < g.window.columns.size; ++tap) {
      inside_.push_back(g.window.columns.OutputsInside(tap));
    }
    columns_ = k.ThreadScratch<T>(MultiplySizes(depth_, band_));
    product_ = k.ThreadScratch<std::byte>(std::max(whole_.scratch_bytes(), last_.scratch_bytes()));
    if (g.result == ConvResult::kW && parts_ > 1) sums_ = k.ThreadScratch<T>(g.w.count());
  }

  void operator()() const {
    const Buffer<T>& out = buffers_.out;
    ParallelParts(parts_, [&](int part) {
      const int64_t begin = PartBegin(items_, parts_, part);
      const int64_t end = PartBegin(items_, parts_, part + 1);
      if (g_.result == ConvResult::kW) std::fill_n(OutOf(part), out.size(), 0);
      for (int64_t i = begin; i < end; ++i) RunItem(i / g_.groups, i % g_.groups, part);
    });
    for (int part = 1; part < parts_ && g_.result == ConvResult::kW; ++part) {
      std::transform(out.begin(), out.end(), sums_[part], out.begin(), std::plus());
    }
  }

 private:
  // Each part sums a weight gradient of its own.
  T* OutOf(int part) const {
    return g_.result == ConvResult::kW && part > 0 ? sums_[part] : buffers_.out.data();
  }

  MatrixProduct Product(int64_t pixels) const {
    const int64_t filters = g_.group_outputs();
    const MatrixLayout w = {depth_, 1}, columns = {pixels, 1};
    const MatrixLayout y = {g_.y.channel_stride(), g_.y.pixel_stride()};
    constexpr DType kType = DTypeOf<T>();
    ProductSpec spec = {kType, filters, pixels, depth_, w, columns, y.row_stride};
    if (g_.result == ConvResult::kX) {
      spec = {kType, depth_, pixels, filters, w.Transposed(), y, pixels};
    } else if (g_.result == ConvResult::kW) {
      spec = {kType, filters, depth_, pixels, y, columns.Transposed(), depth_, true};
    } else if (g_.y.channels_last) {
      spec = {kType,          pixels,         filters, depth_, columns.Transposed(),
              w.Transposed(), y.column_stride};
    }
    return MatrixProduct(spec, parts_ > 1 ? 1 : ThreadCount());
  }

  // Calls visit(run of columns, offset in X, length) for each run of a band's columns that comes
  // from one row of the input. The rest of the columns come from the padding.
  template <typename Visitor>
  void ForEachRun(IndexRange band, T* columns, const Visitor& visit) const {
    const WindowAxis &down = g_.window.rows, &across = g_.window.columns;
    const int64_t pixel_stride = g_.x.pixel_stride(), channel_stride = g_.x.channel_stride();
    const int64_t channels = g_.group_inputs(), channel_columns = g_.window.taps() * band.size();
    for (int64_t row = band.begin / across.output; row * across.output < band.end; ++row) {
      const int64_t first = row * across.output - band.begin;
      const IndexRange taps = down.TapsInside(row);
      for (int64_t j = 0; j < across.size; ++j) {
        const int64_t begin = std::max(inside_[j].begin, -first);
        const int64_t end = std::min(inside_[j].end, band.size() - first);
        for (int64_t i = taps.begin; i < taps.end && begin < end; ++i) {
          T* const run = columns + (i * across.size + j) * band.size() + first + begin;
          const int64_t pixel = down.Source(row, i) * across.input + across.Source(begin, j);
          for (int64_t c = 0; c < channels; ++c) {
            visit(run + c * channel_columns, pixel * pixel_stride + c * channel_stride,
                  end - begin);
          }
        }
      }
    }
  }

  int64_t run_step() const { return g_.window.columns.stride * g_.x.pixel_stride(); }

  void Unfold(const T* x, IndexRange band, T* columns) const {
    if (g_.window.pads()) std::fill_n(columns, depth_ * band.size(), 0);
    ForEachRun(band, columns, [x, step = run_step()](T* run, int64_t at, int64_t length) {
      if (step == 1) return static_cast<void>(std::copy_n(x + at, length, run));
      for (int64_t i = 0; i < length; ++i) run[i] = x[at + i * step];
    });
  }

  void Fold(T* columns, IndexRange band, T* x) const {
    ForEachRun(band, columns, [x, step = run_step()](const T* run, int64_t at, int64_t length) {
      if (step == 1)
        return static_cast<void>(std::transform(run, run + length, x + at, x + at, std::plus()));
      for (int64_t i = 0; i < length; ++i) x[at + i * step] += run[i];
    });
  }

  void ClearGroup(T* x) const {
    const int64_t channels = g_.group_inputs(), pixels = g_.window.inputs();
    const bool packed = !g_.x.channels_last || g_.groups == 1;
    for (int64_t i = 0; i < (packed ? 1 : pixels); ++i) {
      std::fill_n(x + i * g_.x.channels, packed ? channels * pixels : channels, 0);
    }
  }

  void RunItem(int64_t image, int64_t group, int part) const {
    const int64_t x = g_.x.At(image, group * g_.group_inputs());
    const int64_t w = group * g_.group_outputs() * depth_;
    T *const columns = columns_[part], *const out = OutOf(part);
    if (g_.result == ConvResult::kX) ClearGroup(out + x);
    for (int64_t begin = 0; begin < g_.window.outputs(); begin += band_) {
      const IndexRange band = {begin, std::min(begin + band_, g_.window.outputs())};
      const int64_t y = g_.y.At(image, group * g_.group_outputs()) + begin * g_.y.pixel_stride();
      const auto multiply = [&](const T* a, const T* b, T* c) {
        (band.size() == band_ ? whole_ : last_)(a, b, c, product_.From(part));
      };
      if (g_.result == ConvResult::kX) {
        multiply(&buffers_.w[w], &buffers_.y[y], columns);
        Fold(columns, band, out + x);
        continue;
      }
      Unfold(&buffers_.x[x], band, columns);
      if (g_.result == ConvResult::kW) {
        multiply(&buffers_.y[y], columns, out + w);
      } else if (g_.y.channels_last) {
        multiply(columns, &buffers_.w[w], out + y);
      } else {
        multiply(&buffers_.w[w], columns, out + y);
      }
    }
  }

  ConvGeometry g_;
  ConvBuffers<T> buffers_;
  int64_t depth_;  // The weights of one filter.
  int64_t band_;   // In output pixels.
  int64_t items_;  // Threads take whole groups of whole images.
  int parts_;
  MatrixProduct whole_, last_;
  std::vector<IndexRange> inside_;  // By tap along a row.
  ThreadBuffer<T> columns_, sums_;
  ThreadBuffer<std::byte> product_;
};

}  // namespace

template <typename T>
Call BindUnfoldedConvolution(const KernelContext& k, const ConvGeometry& g) {
  return Unfolded<T>(k, g);
}

template Call BindUnfoldedConvolution<float>(const KernelContext&, const ConvGeometry&);
template Call BindUnfoldedConvolution<double>(const KernelContext&, const ConvGeometry&);

}  // namespace opgrad
