// Vectors run across channels, so one loop serves every window and stride. With channels first, a
// few planes at a time are transposed into the cache, pooled there, and transposed back. Only
// the usual maximum that halves each axis has a loop of its own there.

#include "opgrad/operators/nn/kernel/pool.h"

#include <limits>

#include "opgrad/framework/core/convert.h"
#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/threads.h"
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

bool Apart(const WindowAxis& a) { return a.stride >= a.extent(); }

bool Tiles(const WindowAxis& a) {
  return a.stride == a.size && a.dilation == 1 && a.output * a.size >= a.before + a.input;
}

PoolWindows WindowsOf(const PoolGeometry& g, int64_t pitch) {
  const WindowAxis &rows = g.window.rows, &columns = g.window.columns;
  const int64_t row_pitch = columns.input * pitch;
  return {Spans(g, rows, row_pitch),
          Spans(g, columns, pitch),
          std::min(rows.dilation, rows.input) * row_pitch,
          std::min(columns.dilation, columns.input) * pitch,
          g.window.inputs(),
          pitch,
          Apart(rows) && Apart(columns),
          Tiles(rows) && Tiles(columns)};
}

bool Halves(const WindowAxis& a) {
  return a.size == 2 && a.stride == 2 && a.dilation == 1 && a.before == 0 &&
         a.input / 2 == a.output;
}

// One array of a pass: absent, or planes of `pixels` elements.
template <typename T>
struct Planes {
  T* At(int64_t plane) const { return data ? data.data() + plane * pixels : nullptr; }

  Buffer<T> data;
  int64_t pixels;
};

template <typename T>
Call Bind(const KernelContext& k, const PoolGeometry& g, PoolPass pass, Buffer<T> result) {
  const bool backward = pass == PoolPass::kMaxGrad || pass == PoolPass::kAverageGrad;
  const int64_t inputs = g.window.inputs(), outputs = g.window.outputs();
  const Buffer<const T> none(nullptr, 0);
  const Planes<const T> x = {pass == PoolPass::kAverageGrad ? none : k.Input<T>("X"), inputs};
  const Planes<const T> dy = {backward ? k.Input<T>("Out@GRAD") : none, outputs};
  const Planes<T> out = {result, backward ? inputs : outputs};
  const auto pool = FindPoolLoops<T>().passes[static_cast<int>(pass)];

  const int64_t rows = g.window.rows.output;
  if (g.x.channels_last) {
    return [=, windows = WindowsOf(g, g.x.channels), batch = g.x.batch, channels = g.x.channels] {
      // Threads share out rows of windows, or whole images where rows add to each other's results.
      const int64_t unit = backward && !windows.tiling ? rows : 1;
      const int64_t grain = kCheapGrain * rows / unit / (inputs * channels);
      ParallelFor(batch * rows / unit, grain, [&](int64_t begin, int64_t end) {
        for (int64_t image = begin * unit / rows; image * rows < end * unit; ++image) {
          const int64_t plane = image * channels, top = image * rows;
          pool(windows,
               {x.At(plane), dy.At(plane), out.At(plane), channels,
                std::max<int64_t>(begin * unit - top, 0), std::min(end * unit - top, rows)});
        }
      });
    };
  }

  const int64_t planes = g.x.batch * g.x.channels;
  const bool largest = pass == PoolPass::kMax || pass == PoolPass::kMaxGrad;
  const WindowAxis& down = g.window.rows;
  if (largest && Halves(g.window.columns) && (Halves(down) || down.input * down.output == 1)) {
    return [=, loop = FindPoolLoops<T>().max_of_halves, height = down.input] {
      ParallelFor(planes, kCheapGrain / inputs, [&](int64_t begin, int64_t end) {
        loop(x.At(begin), dy.At(begin), out.At(begin), {end - begin, height, inputs / height});
      });
    };
  }

  const int64_t pitch = std::min<int64_t>(planes, kAlignment / sizeof(T));
  const int64_t tiles = DivideUp(planes, pitch);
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
        T* const pooled = out_tiles.At(part * pitch);
        pool(windows, {load(x, x_tiles), load(dy, dy_tiles), pooled, count, 0, rows});
        transpose(pooled, pitch, out.pixels, count, out.At(first), out.pixels);
      }
    });
  };
}

// Positions are found as floats, which fit the vectors of the values.
template <typename T>
Call BindPositions(const KernelContext& k, const PoolGeometry& g) {
  if (g.window.inputs() > int64_t{1} << (std::numeric_limits<T>::digits - 4)) return {};
  const auto out = k.Output<int64_t>("Out");
  const auto found = k.Scratch<T>(out.size());
  return [=, find = Bind(k, g, PoolPass::kMaxPosition, found),
          convert = ConverterFor(k.dtype(), DType::kInt64)] {
    find();
    ParallelFor(out.size(), kCheapGrain, [&](int64_t begin, int64_t end) {
      convert(&found[begin], &out[begin], end - begin);
    });
  };
}

}  // namespace

Call PoolKernel::operator()(const KernelContext& k) const {
  const PoolGeometry g(k);
  if (pass == PoolPass::kAverage && g.window.taps() > kMostTermsInAverage) return {};
  Call call;
  VisitDType<kFloats>(k.dtype(), [&]<typename T>() {
    call = pass == PoolPass::kMaxPosition ? BindPositions<T>(k, g)
                                          : Bind(k, g, pass, k.Output<T>(k.def().outputs[0].name));
  });
  return call;
}

}  // namespace opgrad
