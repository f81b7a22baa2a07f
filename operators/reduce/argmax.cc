#include <limits>

#include "opgrad/framework/core/threads.h"
#include "opgrad/operators/reduce/fold_loops.h"
#include "opgrad/operators/reduce/reduction.h"

namespace opgrad {
namespace {

// Lines a thread takes at a time, whose best values fit on its stack.
constexpr int64_t kWidest = 512;

Lines LinesOf(const OpInfo& op) {
  const Shape& shape = op.shape("X");
  if (!op.Given("axis")) return {.length = shape.count()};
  return Lines::Along(shape, static_cast<int>(ReducedAxes(op)[0]));
}

// Reads the lines of a band together, so that memory is read in order along any axis.
template <bool kLargest, typename T>
void Search(const LineRange& range, const T* x, int64_t* out) {
  for (BandWalk band(range, kWidest); band.Next();) {
    T best[kWidest];
    std::copy_n(x + band.start, band.width, best);
    std::fill_n(out + band.line, band.width, 0);
    for (int64_t i = 1; i < range.length; ++i) {
      const T* row = x + band.start + i * range.lines.inner;
      for (int64_t j = 0; j < band.width; ++j) {
        if ((kLargest ? row[j] <= best[j] : row[j] >= best[j]) || std::isnan(best[j])) continue;
        best[j] = row[j];
        out[band.line + j] = i;
      }
    }
  }
}

template <typename T, typename Searcher>
Call BindSearch(const KernelContext& k, Searcher search) {
  return [=, lines = LinesOf(k), x = k.Input<T>("X"), out = k.Output<int64_t>("Out")] {
    ParallelFor(lines.count(), lines.Holding(kCheapGrain), [&](int64_t begin, int64_t end) {
      search({lines, begin, end}, x.data(), out.data());
    });
  };
}

template <bool kLargest, typename T>
Call BindVectorSearch(const KernelContext& k) {
  if (LinesOf(k).length > int64_t{1} << std::numeric_limits<T>::digits) return {};
  const FoldLoop fold = VectorFoldLoop(kLargest ? Fold::kArgMax : Fold::kArgMin, k.dtype());
  return BindSearch<T>(k, [fold](const LineRange& range, const T* x, int64_t* out) {
    for (int64_t begin = range.begin; begin < range.end; begin += kWidest) {
      const int64_t count = std::min(kWidest, range.end - begin);
      T positions[kWidest];
      fold({range.lines, begin, begin + count}, x, positions);
      std::copy_n(positions, count, out + begin);
    }
  });
}

TensorType PositionsType(const OpInfo& op) {
  OPGRAD_REQUIRE(!op.Given("axis") || op.Ints("axis").size() == 1, "axis has ",
                 op.Ints("axis").size(), " entries; give one axis, or none for the flattened X.");
  RequireElements(op);
  return {DType::kInt64, ReducedShape(op)};
}

template <bool kLargest>
void ArgExtreme(OpBuilder& record) {
  record.With(Reduction)
      .Shape(PositionsType)
      .Kernel<kAnyDType>(
          []<typename T>(const KernelContext& k) { return BindSearch<T>(k, Search<kLargest, T>); })
      .FastKernel(
          []<typename T>(const KernelContext& k) { return BindVectorSearch<kLargest, T>(k); })
      .NotDifferentiable()
      .Sample({{"X", Draw({3, 4, 5})}}, {{"axis", 1}, {"keepdims", true}})
      .Sample({{"X", Draw({3, 200})}})
      .Sample({{"X", Draw({150, 37})}}, {{"axis", 0}})
      .Invalid({{"X", Draw({2, 3})}}, {{"axis", {0, 1}}}, "give one axis")
      .Invalid({{"X", Draw({2, 0})}}, {{"axis", 1}}, "no elements");
}

}  // namespace

OPGRAD_REGISTER_OP(argmax)
    .Doc(
        "The int64 position of the largest value along one axis, or in the flattened X. The first "
        "wins a tie, and NaN beats every number.")
    .With(ArgExtreme<true>)
    .Example({{"X", {{1.0, 4.0}, {3.0, 3.0}}}}, {{"Out", {1, 0}}}, {{"axis", 1}});

OPGRAD_REGISTER_OP(argmin)
    .Doc(
        "The int64 position of the smallest value along one axis, or in the flattened X. The first "
        "wins a tie, and NaN beats every number.")
    .With(ArgExtreme<false>)
    .Example({{"X", {{4.0, 1.0}, {3.0, 3.0}}}}, {{"Out", {1, 0}}}, {{"axis", 1}});

}  // namespace opgrad
