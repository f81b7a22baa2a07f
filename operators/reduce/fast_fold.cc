#include "opgrad/operators/reduce/fast_fold.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/operators/reduce/reduction.h"

namespace opgrad {
namespace {

// A fold writes next to nothing, so it takes more elements than a copy to be worth a thread.
constexpr int64_t kGrain = 2 * kCheapGrain;

// Folds one run of neighbouring axes.
struct Pass {
  Lines lines;
  int parts = 1;

  // Whether each part takes a stretch of every line, and not whole lines. Its results are then
  // [parts, lines], for a further pass to fold.
  bool cuts_lines = false;

  int64_t results() const { return lines.count() * (cuts_lines ? parts : 1); }
};

// Cutting the lines gives each thread one stretch of memory: most likely the one that it wrote.
void AppendPass(const Lines& lines, std::vector<Pass>& passes) {
  const int parts = PartCount(lines.count() * lines.length, kGrain);
  const bool outer_divides = lines.outer % parts == 0 || lines.outer >= 8 * parts;
  if (outer_divides || lines.length < 16 * parts) return passes.push_back({lines, parts});
  passes.push_back({lines, parts, true});
  passes.push_back({{.length = parts, .inner = lines.count()}});
}

// The longest run goes first, which leaves the others little to read.
std::vector<Pass> PlanPasses(const Shape& shape, const Shape& kept) {
  Shape runs;
  std::vector<int> reduced;
  bool in_reduced_run = false;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool reduces = kept[axis] == 1;
    if (runs.rank() == 0 || reduces != in_reduced_run) {
      if (reduces) reduced.push_back(runs.rank());
      runs.push_back(1);
    }
    runs[-1] *= shape[axis];
    in_reduced_run = reduces;
  }
  std::ranges::stable_sort(reduced, std::greater(), [&](int run) { return runs[run]; });

  std::vector<Pass> passes;
  for (int run : reduced) {
    AppendPass(Lines::Along(runs, run), passes);
    runs[run] = 1;
  }
  if (passes.empty()) AppendPass({.inner = shape.count()}, passes);
  return passes;
}

void RunPass(const Pass& pass, FoldLoop loop, int64_t element, const std::byte* x, std::byte* out) {
  const Lines& lines = pass.lines;
  const int64_t shared = pass.cuts_lines ? lines.length : lines.count();
  ParallelParts(pass.parts, [&](int part) {
    const int64_t begin = PartBegin(shared, pass.parts, part);
    const int64_t end = PartBegin(shared, pass.parts, part + 1);
    if (pass.cuts_lines) {
      loop({lines, 0, lines.count(), end - begin}, x + begin * lines.inner * element,
           out + part * lines.count() * element);
    } else {
      loop({lines, begin, end}, x, out + begin * element);
    }
  });
}

// The max or min of bools, which one element can decide.
template <uint8_t kDecisive>
void FoldTruths(const LineRange& range, const void* from, void* to) {
  const auto* const x = static_cast<const uint8_t*>(from);
  const int64_t length = range.length, stride = range.lines.inner;
  for (BandWalk band(range, stride); band.Next();) {
    uint8_t* const out = static_cast<uint8_t*>(to) + (band.line - range.begin);
    const uint8_t* const first = x + band.start;
    if (stride == 1) {
      *out = std::memchr(first, kDecisive, length) != nullptr ? kDecisive : 1 - kDecisive;
      continue;
    }
    RunWide([=, width = band.width] {
      std::copy_n(first, width, out);
      for (const uint8_t* row = first + stride; row < first + length * stride; row += stride) {
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) out[i] = kDecisive ? out[i] | row[i] : out[i] & row[i];
      }
    });
  }
}

FoldLoop LoopOf(Fold fold, DType dtype) {
  if (dtype != DType::kBool) return VectorFoldLoop(fold, dtype);
  return fold == Fold::kMax ? FoldTruths<1> : FoldTruths<0>;
}

}  // namespace

Call BindFastFold(const KernelContext& k, Fold fold) {
  if (k.shape("X").count() == 0) return {};
  const std::vector<Pass> passes = PlanPasses(k.shape("X"), KeptShape(k));
  const int64_t element = SizeOf(k.dtype());
  std::vector<Buffer<std::byte>> results;
  for (size_t i = 0; i + 1 < passes.size(); ++i) {
    results.push_back(k.Scratch<std::byte>(passes[i].results() * element));
  }
  results.push_back(k.Output<std::byte>("Out"));
  const bool sums = fold == Fold::kSumOfSquares || fold == Fold::kSumOfMagnitudes;
  return [=, first = LoopOf(fold, k.dtype()), later = LoopOf(sums ? Fold::kSum : fold, k.dtype()),
          x = k.Input<std::byte>("X")] {
    RunPass(passes[0], first, element, x.data(), results[0].data());
    for (size_t i = 1; i < passes.size(); ++i) {
      RunPass(passes[i], later, element, results[i - 1].data(), results[i].data());
    }
  };
}

}  // namespace opgrad
