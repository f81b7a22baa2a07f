#include "opgrad/operators/nn/kernel/filter_forms.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/operators/nn/kernel/convolution_loops.h"
#include "opgrad/operators/nn/kernel/transpose.h"

namespace opgrad {
namespace {

// W is transposed through a block in the first-level cache. Its rows hold whole 3x3 filters, and
// are as wide as the widest panel.
constexpr int64_t kBlockRows = 9 * 8;
template <typename T>
constexpr int64_t kBlockColumns = 256 / sizeof(T);
template <typename T>
using Block = std::array<T, kBlockRows * kBlockColumns<T>>;

// Calls visit(rows, columns) on blocks of a matrix, from several threads.
void ForEachBlock(int64_t rows, int64_t columns, int64_t width, const auto& visit) {
  const int64_t down = DivideUp(rows, kBlockRows), across = DivideUp(columns, width);
  ParallelFor(down * across, kCheapGrain / kBlockRows / width, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t row = i % down * kBlockRows, column = i / down * width;
      visit(IndexRange{row, std::min(row + kBlockRows, rows)},
            IndexRange{column, std::min(column + width, columns)});
    }
    hwy::FlushStream();
  });
}

// Equal packed matrices, one after another.
template <typename T>
class Panels {
 public:
  Panels(int64_t count, int64_t rows, int64_t columns)
      : count_(count), rows_(rows), columns_(columns) {}

  int64_t width() const { return width_; }
  int64_t matrix_size() const { return MultiplySizes(rows_, RoundUp(columns_, width_)); }
  int64_t bytes() const { return MultiplySizes(count_ * sizeof(T), matrix_size()); }

  // Panels that outgrow a core's cache are written past it, which saves reading each line first.
  bool streamed() const { return bytes() >= 2 << 20; }

  T* At(void* data, int64_t row, int64_t column) const {
    return static_cast<T*>(data) + (column / width_ * rows_ + row) * width_ + column % width_;
  }

  void ClearPadding(void* data) const {
    for (int64_t i = 0; i < count_ && columns_ % width_ != 0; ++i) {
      std::fill_n(At(data, 0, columns_ - columns_ % width_) + i * matrix_size(), rows_ * width_, 0);
    }
  }

 private:
  int64_t count_, rows_, columns_;
  int64_t width_ = PanelWidth(DTypeOf<T>());
};

template <typename T>
struct Filters {
  explicit Filters(const ConvGeometry& g) : out(g.w[0]), in(g.w[1]), taps(g.window.taps()) {}

  int64_t depth() const { return in * taps; }

  // Where a weight of a filter stands in a patch.
  int64_t InPatch(int64_t weight) const { return weight % taps * in + weight / taps; }

  // A block's rows are more streams than the processor follows by itself.
  [[gnu::always_inline]] void PrefetchNextBlock(const T* w, IndexRange weights,
                                                IndexRange outputs) const {
    const int64_t end = std::min(weights.end + kBlockRows, depth());
    for (int64_t output = outputs.begin; output < outputs.end; ++output) {
      for (int64_t i = weights.end; i < end; i += kAlignment / sizeof(T)) {
        __builtin_prefetch(w + output * depth() + i, 0, 2);
      }
    }
  }

  // Calls visit(weights, outputs, block) with a row of the block for each weight.
  void ForEachWithOutputsLast(const T* w, int64_t width, const auto& visit) const {
    ForEachBlock(depth(), out, width, [&](IndexRange weights, IndexRange outputs) {
      alignas(kAlignment) Block<T> block;
      PrefetchNextBlock(w, weights, outputs);
      transpose(w + outputs.begin * depth() + weights.begin, depth(), outputs.size(),
                weights.size(), block.data(), kBlockColumns<T>);
      visit(weights, outputs, block.data());
    });
  }

  // The reverse: `fill` writes the block.
  void FillWithOutputsLast(T* w, const auto& fill) const {
    ForEachBlock(depth(), out, kBlockColumns<T>, [&](IndexRange weights, IndexRange outputs) {
      alignas(kAlignment) Block<T> block;
      PrefetchNextBlock(w, weights, outputs);
      fill(weights, outputs, block.data());
      transpose(block.data(), kBlockColumns<T>, weights.size(), outputs.size(),
                w + outputs.begin * depth() + weights.begin, depth());
    });
  }

  // Calls visit(output, taps, inputs, block) with a row of the block for each tap.
  void ForEachWithInputsLast(const T* w, int64_t width, const auto& visit) const {
    ParallelFor(out, kCheapGrain / depth(), [&](int64_t begin, int64_t end) {
      alignas(kAlignment) Block<T> block;
      for (int64_t output = begin; output < end; ++output) {
        for (int64_t input = 0; input < in; input += width) {
          for (int64_t tap = 0; tap < taps; tap += kBlockRows) {
            const IndexRange inputs = {input, std::min(input + width, in)};
            const IndexRange some = {tap, std::min(tap + kBlockRows, taps)};
            const T* const first = w + output * depth() + input * taps + tap;
            if (taps > 1) {
              transpose(first, taps, inputs.size(), some.size(), block.data(), kBlockColumns<T>);
            }
            visit(output, some, inputs, taps > 1 ? block.data() : first);
          }
        }
      }
      hwy::FlushStream();
    });
  }

  // Writes a row of each point's matrix, given nine rows of taps that are `tap_stride` apart.
  void WritePoints(const T* taps, int64_t tap_stride, int64_t length, const Panels<T>& panels,
                   T* to) const {
    if (!panels.streamed()) {
      return loops.from_filters(taps, tap_stride, length, to, panels.matrix_size());
    }
    alignas(kAlignment) std::array<T, kWinogradPoints * kBlockColumns<T>> points;
    loops.from_filters(taps, tap_stride, length, points.data(), kBlockColumns<T>);
    loops.stream(points.data(), kBlockColumns<T>, to, panels.matrix_size(), kWinogradPoints,
                 length);
  }

  int64_t out, in, taps;
  TransposeLoop<T> transpose = FindTransposeLoop<T>();
  ConvolutionLoops<T> loops = FindConvolutionLoops<T>();
};

template <typename T>
Preparation Describe(std::string_view kind, const ConvGeometry& g, const Panels<T>& panels,
                     auto fill) {
  return {StrCat(kind, " ", g.w), panels.bytes(), [panels, fill](const void* w, void* data) {
            panels.ClearPadding(data);
            fill(static_cast<const T*>(w), data);
          }};
}

}  // namespace

template <typename T>
Preparation FiltersForPatches(const ConvGeometry& g) {
  const Filters<T> f(g);
  if (g.result == ConvResult::kY) {
    const Panels<T> to(1, f.depth(), f.out);
    const auto copy = to.streamed() ? f.loops.stream : f.loops.copy;
    return Describe("patches by outputs", g, to, [=](const T* w, void* data) {
      f.ForEachWithOutputsLast(
          w, to.width(), [&](IndexRange weights, IndexRange outputs, const T* block) {
            // Weights that are `taps` apart are neighbours in a patch.
            for (int64_t i = 0; i < std::min(f.taps, weights.size()); ++i) {
              copy(block + i * kBlockColumns<T>, f.taps * kBlockColumns<T>,
                   to.At(data, f.InPatch(weights.begin + i), outputs.begin), to.width(),
                   DivideUp(weights.size() - i, f.taps), outputs.size());
            }
          });
    });
  }
  const Panels<T> to(1, f.out, f.depth());
  return Describe("outputs by patches", g, to, [=](const T* w, void* data) {
    f.ForEachWithInputsLast(
        w, to.width(), [&](int64_t output, IndexRange taps, IndexRange inputs, const T* row) {
          for (int64_t tap = taps.begin; tap < taps.end; ++tap, row += kBlockColumns<T>) {
            const int64_t column = tap * f.in + inputs.begin;
            const int64_t fitting = std::min(inputs.size(), to.width() - column % to.width());
            f.loops.copy(row, 0, to.At(data, output, column), 0, 1, fitting);
            if (fitting == inputs.size()) continue;
            f.loops.copy(row + fitting, 0, to.At(data, output, column + fitting), 0, 1,
                         inputs.size() - fitting);
          }
        });
  });
}

template <typename T>
Preparation FiltersForWinograd(const ConvGeometry& g) {
  const Filters<T> f(g);
  if (g.result == ConvResult::kY) {
    const Panels<T> to(kWinogradPoints, f.in, f.out);
    return Describe("points", g, to, [=](const T* w, void* data) {
      f.ForEachWithOutputsLast(
          w, to.width(), [&](IndexRange weights, IndexRange outputs, const T* block) {
            for (int64_t i = 0; i < weights.size(); i += 9) {
              f.WritePoints(block + i * kBlockColumns<T>, kBlockColumns<T>, outputs.size(), to,
                            to.At(data, (weights.begin + i) / 9, outputs.begin));
            }
          });
    });
  }
  const Panels<T> to(kWinogradPoints, f.out, f.in);
  return Describe("turned points", g, to, [=](const T* w, void* data) {
    f.ForEachWithInputsLast(w, to.width(),
                            [&](int64_t output, IndexRange, IndexRange inputs, const T* block) {
                              f.WritePoints(block + 8 * kBlockColumns<T>, -kBlockColumns<T>,
                                            inputs.size(), to, to.At(data, output, inputs.begin));
                            });
  });
}

template <typename T>
void FiltersFromPatches(const ConvGeometry& g, PartScratch<T> sums, int parts, T* w) {
  const Filters<T> f(g);
  f.FillWithOutputsLast(w, [&](IndexRange weights, IndexRange outputs, T* block) {
    for (int64_t i = 0; i < std::min(f.taps, weights.size()); ++i) {
      const int64_t at = f.InPatch(weights.begin + i) * f.out + outputs.begin;
      for (int part = 0; part < parts; ++part) {
        (part == 0 ? f.loops.copy : f.loops.add)(
            sums[part] + at, f.out, block + i * kBlockColumns<T>, f.taps * kBlockColumns<T>,
            DivideUp(weights.size() - i, f.taps), outputs.size());
      }
    }
  });
}

template <typename T>
bool FiltersFromWinograd(const ConvGeometry& g, PartScratch<T> sums, int parts,
                         int64_t point_stride, T* w) {
  const Filters<T> f(g);
  std::atomic<bool> finite = true;
  ParallelFor(f.out * f.in, kCheapGrain / 9, [&](int64_t begin, int64_t end) {
    constexpr int64_t kWidth = kBlockColumns<T>;
    alignas(kAlignment) std::array<T, 9 * kWidth> taps;
    for (int64_t at = begin; at < end; at += kWidth) {
      const int64_t count = std::min(kWidth, end - at);
      T* const total = sums[0] + at;
      for (int part = 1; part < parts; ++part) {
        f.loops.add(sums[part] + at, point_stride, total, point_stride, kWinogradPoints, count);
      }
      if (!f.loops.to_filters(total, point_stride, count, taps.data(), kWidth)) finite = false;
      f.transpose(taps.data(), kWidth, 9, count, w + at * 9, 9);
    }
  });
  return finite;
}

template Preparation FiltersForPatches<float>(const ConvGeometry&);
template Preparation FiltersForPatches<double>(const ConvGeometry&);
template Preparation FiltersForWinograd<float>(const ConvGeometry&);
template Preparation FiltersForWinograd<double>(const ConvGeometry&);
template void FiltersFromPatches(const ConvGeometry&, PartScratch<float>, int, float*);
template void FiltersFromPatches(const ConvGeometry&, PartScratch<double>, int, double*);
template bool FiltersFromWinograd(const ConvGeometry&, PartScratch<float>, int, int64_t, float*);
template bool FiltersFromWinograd(const ConvGeometry&, PartScratch<double>, int, int64_t, double*);

}  // namespace opgrad
