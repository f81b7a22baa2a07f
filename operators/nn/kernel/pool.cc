// Vectors run across channels, so one loop serves every window and stride. With channels first, a
// few planes at a time are transposed into the cache, pooled there, and transposed back. Only
// the usual 2x2 maximum has a loop of its own there.

#include "opgrad/operators/nn/kernel/pool.h"

#include "opgrad/framework/core/threads.h"
#include "opgrad/operators/nn/kernel/pool_loops.h"
#include "opgrad/operators/nn/kernel/transpose.h"

namespace opgrad {
namespace {

// Beyond this, adding a window's elements one after another loses too many digits.
constexpr int64_t kMostTermsInAverage = 1024;

std::vector<PoolSpan> Spans(const PoolGeometry& g, const WindowAxis& axis, int64_t step) {
  std::vector<PoolSpan> spans;
  for (int64_t output = 0; output < axis.output; ++output) {
    const IndexRange taps = axis.TapsInside(output);
    spans.push_back({axis.Source(output, taps.begin) * step,
                     (axis.Source(output, taps.end - 1) + 1) * step,
                     1.0 / g.Counted(axis, output)});
  }
  return spans;
}

PoolWindows WindowsOf(const PoolGeometry& g, int64_t pitch) {
  const WindowAxis &rows = g.window.rows, &columns = g.window.columns;
  const int64_t row_pitch = columns.input * pitch;
  return {Spans(g, rows, row_pitch),
          Spans(g, columns, pitch),
          std::min(rows.dilation, rows.input) * row_pitch,
          std::min(columns.dilation, columns.input) * pitch,
          g.window.inputs(),
          pitch};
}

bool Halves(const WindowAxis& a) {
  return a.size == 2 && a.stride == 2 && a.dilation == 1 && a.before == 0 &&
         a.input == 2 * a.output;
}

// One array of a pass: absent, or planes of `pixels` elements.
template <typename T>
struct Planes {
  T* At(int64_t plane) const { return data ? data.data() + plane * pixels : nullptr; }

  Buffer<T> data;
  int64_t pixels;
};

template <typename T>
Call Bind(const KernelContext& k, const PoolGeometry& g, PoolPass pass) {
  const bool backward = pass == PoolPass::kMaxGrad || pass == PoolPass::kAverageGrad;
  const int64_t inputs = g.window.inputs(), outputs = g.window.outputs();
  const Buffer<const T> none(nullptr, 0);
  const Planes<const T> x = {pass == PoolPass::kAverageGrad ? none : k.Input<T>("X"), inputs};
  const Planes<const T> dy = {backward ? k.Input<T>("Out@GRAD") : none, outputs};
  const Planes<T> out = {k.Output<T>(backward ? "X@GRAD" : "Out"), backward ? inputs : outputs};
  const auto pool = FindPoolLoops<T>().passes[static_cast<int>(pass)];

  if (g.x.channels_last) {
    return [=, windows = WindowsOf(g, g.x.channels), batch = g.x.batch, channels = g.x.channels] {
      ParallelFor(batch, kCheapGrain / (inputs * channels), [&](int64_t begin, int64_t end) {
        for (int64_t plane = begin * channels; plane < end * channels; plane += channels) {
          pool(windows, {x.At(plane), dy.At(plane), out.At(plane), channels});
        }
      });
    };
  }

  const int64_t planes = g.x.batch * g.x.channels;
  const bool largest = pass == PoolPass::kMax || pass == PoolPass::kMaxGrad;
  if (largest && Halves(g.window.rows) && Halves(g.window.columns)) {
    return [=, loop = FindPoolLoops<T>().max_of_squares, width = g.window.columns.output] {
      ParallelFor(planes, kCheapGrain / inputs, [&](int64_t begin, int64_t end) {
        loop(x.At(begin), dy.At(begin), out.At(begin), (end - begin) * outputs / width, width);
      });
    };
  }

  const int64_t pitch = std::min<int64_t>(planes, kAlignment / sizeof(T));
  const int64_t tiles = (planes + pitch - 1) / pitch;
  const int parts = PartCount(tiles, kCheapGrain / (inputs * pitch));
  const auto scratch_for = [&](const auto& array) {
    return Planes<T>{k.Scratch<T>(array.data ? parts * pitch * array.pixels : 0), array.pixels};
  };
  return [=, windows = WindowsOf(g, pitch), transpose = FindTransposeLoop<T>(),
          x_tiles = scratch_for(x), dy_tiles = scratch_for(dy), out_tiles = scratch_for(out)] {
    ParallelParts(parts, [&](int part) {
      for (int64_t i = PartBegin(tiles, parts, part); i < PartBegin(tiles, parts, part + 1); ++i) {
        const int64_t first = i * pitch, count = std::min(pitch, planes - first);
        const auto load = [&](const Planes<const T>& from, const Planes<T>& to) -> const T* {
          if (!from.data) return nullptr;
          transpose(from.At(first), from.pixels, count, from.pixels, to.At(part * pitch), pitch);
          return to.At(part * pitch);
        };
        T* const result = out_tiles.At(part * pitch);
        pool(windows, {load(x, x_tiles), load(dy, dy_tiles), result, count});
        transpose(result, pitch, out.pixels, count, out.At(first), out.pixels);
      }
    });
  };
}

}  // namespace

Call PoolKernel::operator()(const KernelContext& k) const {
  const PoolGeometry g(k);
  if (pass == PoolPass::kAverage && g.window.taps() > kMostTermsInAverage) return {};
  return k.dtype() == DType::kFloat32 ? Bind<float>(k, g, pass) : Bind<double>(k, g, pass);
}

}  // namespace opgrad
