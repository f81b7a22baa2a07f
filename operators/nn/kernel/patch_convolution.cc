// Channels-last convolution as matrix products. The window of an output pixel is a patch: a row of
// [taps, channels] values, which are long runs of X. For a band of pixels, Y = patches W,
// dW = patches' dY, and dX is dY W' added back where the patches came from.

#include <algorithm>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/operators/nn/kernel/convolution.h"
#include "opgrad/operators/nn/kernel/convolution_loops.h"
#include "opgrad/operators/nn/kernel/filter_forms.h"

namespace opgrad {
namespace {

// A band stays in the second-level cache, unless it would be too short to repay reading W.
constexpr int64_t kBandBytes = 192 << 10;
constexpr int64_t kLeastBand = 96;

// Threads that each sum a whole gradient of W need it in their own caches.
constexpr int64_t kMostSumBytes = 512 << 10;

// Neighbouring windows of a row, and neighbouring taps that all of them have inside X.
struct Run {
  IndexRange outputs, taps;
};

std::vector<Run> RunsAlong(const WindowAxis& a) {
  std::vector<Run> runs;
  for (int64_t tap = 0; tap < a.size && a.dilation > 1; ++tap) {
    runs.push_back({a.OutputsInside(tap), {tap, tap + 1}});
  }
  for (int64_t output = 0; output < a.output && a.dilation == 1; ++output) {
    const IndexRange taps = a.TapsInside(output);
    if (runs.empty() || runs.back().taps.begin != taps.begin || runs.back().taps.end != taps.end) {
      runs.push_back({{output, output}, taps});
    }
    ++runs.back().outputs.end;
  }
  std::erase_if(runs, [](const Run& run) { return run.taps.size() <= 0; });
  return runs;
}

template <typename T>
class Patches {
 public:
  Patches(const KernelContext& k, const ConvGeometry& g)
      : g_(g),
        buffers_(k, g.result),
        depth_(g.x.channels * g.window.taps()),
        // Windows overlap, so threads that add to X take whole images.
        unit_(g.result == ConvResult::kX ? g.window.outputs() : 1),
        units_(g.x.batch * g.window.outputs() / unit_),
        parts_(CountParts()),
        runs_(RunsAlong(g.window.columns)) {
    int64_t product_bytes = 0, tallest = 0;
    for (int part = 0; part < parts_; ++part) {
      const IndexRange pixels = {unit_ * PartBegin(units_, parts_, part),
                                 unit_ * PartBegin(units_, parts_, part + 1)};
      const int64_t most = std::max<int64_t>(kBandBytes / sizeof(T) / depth_,
                                             parts_ > 1 ? kLeastBand : 4 * kLeastBand);
      const int64_t bands = std::max<int64_t>(pixels.size() / most, 1);
      const int64_t band = DivideUp(pixels.size(), bands);
      const Share& share = shares_.emplace_back(Share{
          pixels, band, Product(band, bands > 1), Product((pixels.size() - 1) % band + 1, true)});
      product_bytes =
          std::max({product_bytes, share.whole.scratch_bytes(), share.last.scratch_bytes()});
      tallest = std::max(tallest, band);
    }
    product_ = k.ThreadScratch<std::byte>(product_bytes);
    if (!PatchesArePixels()) patches_ = PartScratch<T>(k, parts_, MultiplySizes(depth_, tallest));
    if (g.result == ConvResult::kW) {
      sums_ = PartScratch<T>(k, parts_, g.w.count());
    } else {
      filters_ = k.Prepared("W", FiltersForPatches<T>(g));
    }
    if (g.result == ConvResult::kY) epilogue_ = &k.AllowEpilogue();
    k.NoteParts(parts_ * shares_[0].whole.parts());
  }

  void operator()() const {
    ParallelParts(parts_, [&](int part) {
      const auto& [pixels, band, whole, last] = shares_[part];
      if (g_.result == ConvResult::kW && band < pixels.size()) {
        std::fill_n(sums_[part], g_.w.count(), 0);
      }
      if (g_.result == ConvResult::kX && !PatchesArePixels()) {
        const int64_t image = g_.x.image_stride();
        std::fill_n(&buffers_.out[pixels.begin / unit_ * image], pixels.size() / unit_ * image, 0);
      }
      for (int64_t begin = pixels.begin; begin < pixels.end; begin += band) {
        const int64_t end = std::min(begin + band, pixels.end);
        RunBand({begin, end}, end - begin == band ? whole : last, part);
      }
    });
    if (g_.result == ConvResult::kW) FiltersFromPatches(g_, sums_, parts_, buffers_.out.data());
  }

 private:
  struct Share {
    IndexRange pixels;
    int64_t band;
    MatrixProduct whole, last;
  };

  // With few pixels, threads share each product instead, and so W or its gradient.
  int CountParts() const {
    const int64_t pixels = units_ * unit_, threads = ThreadCount();
    if (g_.result == ConvResult::kW && g_.w.count() * sizeof(T) > kMostSumBytes) return 1;
    if (pixels < threads * kLeastBand / 2 || (units_ % threads != 0 && units_ < 4 * threads))
      return 1;
    return PartCount(units_, 8 * kCheapGrain / unit_ / g_.w.count());
  }

  bool PatchesArePixels() const {
    return g_.window.taps() == 1 && !g_.window.pads() && g_.window.inputs() == g_.window.outputs();
  }

  MatrixProduct Product(int64_t pixels, bool one_of_several) const {
    constexpr DType kType = DTypeOf<T>();
    const int64_t filters = g_.y.channels;
    const MatrixLayout patches = {depth_, 1}, y = {filters, 1};
    ProductSpec spec = {kType, pixels, filters, depth_, patches, {}, filters};
    if (g_.result == ConvResult::kX) {
      spec = {kType, pixels, depth_, filters, y, {}, depth_};
    } else if (g_.result == ConvResult::kW) {
      spec = {kType, depth_, filters, pixels, patches.Transposed(), y, filters, one_of_several};
    }
    spec.packed_b = g_.result != ConvResult::kW;
    return MatrixProduct(spec, parts_ > 1 ? 1 : ThreadCount());
  }

  // Calls visit(offset among the band's patches, offset in X, patches, length) for runs of values
  // that neighbouring patches take from X. The rest of each patch lies in the padding.
  void ForEachRun(IndexRange band, const auto& visit) const {
    const WindowAxis &down = g_.window.rows, &across = g_.window.columns;
    const int64_t channels = g_.x.channels;
    for (int64_t line = band.begin / across.output; line * across.output < band.end; ++line) {
      const int64_t image = line / down.output, row = line % down.output;
      const int64_t first = line * across.output - band.begin;
      const IndexRange rows = down.TapsInside(row);
      for (const auto& [outputs, taps] : runs_) {
        const int64_t begin = std::max(outputs.begin, -first);
        const int64_t end = std::min(outputs.end, band.size() - first);
        for (int64_t i = rows.begin; i < rows.end && begin < end; ++i) {
          const int64_t pixel = (image * down.input + down.Source(row, i)) * across.input +
                                across.Source(begin, taps.begin);
          visit((first + begin) * depth_ + (i * across.size + taps.begin) * channels,
                pixel * channels, end - begin, taps.size() * channels);
        }
      }
    }
  }

  int64_t window_step() const { return g_.window.columns.stride * g_.x.channels; }

  // Zeros the patches that reach into the padding.
  void ClearBorder(IndexRange band, T* patches) const {
    const WindowAxis &down = g_.window.rows, &across = g_.window.columns;
    const IndexRange inner = {across.OutputsInside(0).begin,
                              across.OutputsInside(across.size - 1).end};
    const auto clear = [&](int64_t begin, int64_t end) {
      std::fill_n(patches + (begin - band.begin) * depth_, (end - begin) * depth_, 0);
    };
    int64_t done = band.begin;
    for (int64_t line = band.begin / across.output; line * across.output < band.end; ++line) {
      if (down.TapsInside(line % down.output).size() < down.size) continue;
      const int64_t whole = std::clamp(line * across.output + inner.begin, done, band.end);
      clear(done, whole);
      done = std::clamp(line * across.output + inner.end, whole, band.end);
    }
    clear(done, band.end);
  }

  const T* Gather(IndexRange band, int part) const {
    if (PatchesArePixels()) return &buffers_.x[band.begin * depth_];
    ParallelFor(band.size(), kCheapGrain / depth_, [&](int64_t begin, int64_t end) {
      T* const patches = patches_[part] + begin * depth_;
      const IndexRange pixels = {band.begin + begin, band.begin + end};
      if (g_.window.pads()) ClearBorder(pixels, patches);
      ForEachRun(pixels, [&](int64_t at, int64_t source, int64_t count, int64_t length) {
        loops_.copy(&buffers_.x[source], window_step(), patches + at, depth_, count, length);
      });
    });
    return patches_[part];
  }

  void RunBand(IndexRange band, const MatrixProduct& multiply, int part) const {
    const int64_t filters = g_.y.channels, y = band.begin * filters;
    const ThreadMemory scratch = product_.From(part);
    T* const out = buffers_.out.data();
    if (g_.result == ConvResult::kY) {
      multiply(Gather(band, part), filters_.data(), out + y, scratch,
               ToEpilogue{*epilogue_, part, y, filters});
    } else if (g_.result == ConvResult::kW) {
      multiply(Gather(band, part), &buffers_.y[y], sums_[part], scratch);
    } else if (PatchesArePixels()) {
      multiply(&buffers_.y[y], filters_.data(), out + band.begin * depth_, scratch);
    } else {
      multiply(&buffers_.y[y], filters_.data(), patches_[part], scratch);
      ForEachRun(band, [&](int64_t at, int64_t source, int64_t count, int64_t length) {
        loops_.add(patches_[part] + at, depth_, out + source, window_step(), count, length);
      });
    }
  }

  ConvGeometry g_;
  ConvBuffers<T> buffers_;
  int64_t depth_;         // Of a patch.
  int64_t unit_, units_;  // Threads share out that many times so many output pixels.
  int parts_;
  std::vector<Run> runs_;
  std::vector<Share> shares_;
  Buffer<const std::byte> filters_{nullptr, 0};
  PartScratch<T> patches_, sums_;
  ThreadBuffer<std::byte> product_;
  const Epilogue* epilogue_ = nullptr;
  ConvolutionLoops<T> loops_ = FindConvolutionLoops<T>();
};

}  // namespace

template <typename T>
Call BindPatchConvolution(const KernelContext& k, const ConvGeometry& g) {
  return Patches<T>(k, g);
}

template Call BindPatchConvolution<float>(const KernelContext&, const ConvGeometry&);
template Call BindPatchConvolution<double>(const KernelContext&, const ConvGeometry&);

}  // namespace opgrad
