#include <algorithm>
#include <span>

#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/math/wrapping.h"
#include "opgrad/operators/shape/indexing.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// Applies `count` updates to each of `lines` lines of `size` elements.
template <typename T, typename Merge>
[[gnu::noinline]] void MergeElements(int64_t lines, int64_t size, const int64_t* index,
                                     int64_t count, const T* updates, T* out, Merge merge) {
  const auto place_of = [=](int64_t i) {
    const int64_t place = index[i];
    if (__builtin_expect(static_cast<uint64_t>(place) < size, 1)) return place;
    return place < 0 ? 0 : size - 1;
  };
  // Each update of a long line misses the cache, and the processor looks ahead only so far.
  constexpr int64_t kAhead = 64, kCached = (1 << 20) / sizeof(T);
  const int64_t prefetching = size > kCached ? std::max<int64_t>(count - kAhead, 0) : 0;
  // Lines that fit the first-level cache together share the reading of Index.
  constexpr int64_t kTogether = 4, kShort = 2048 / sizeof(T);
  for (; size <= kShort && lines >= kTogether; lines -= kTogether) {
    for (int64_t i = 0; i < count; ++i) {
      T* const to = out + place_of(i);
#pragma GCC unroll kTogether
      for (int64_t j = 0; j < kTogether; ++j)
        to[j * size] = merge(to[j * size], updates[j * count + i]);
    }
    updates += kTogether * count, out += kTogether * size;
  }
  for (; lines > 0; --lines, updates += count, out += size) {
    const auto apply = [=](int64_t i) {
      const int64_t place = place_of(i);
      out[place] = merge(out[place], updates[i]);
    };
    for (int64_t i = 0; i < prefetching; ++i) {
      __builtin_prefetch(out + place_of(i + kAhead), 1);
      apply(i);
    }
#pragma GCC unroll 4
    for (int64_t i = prefetching; i < count; ++i) apply(i);
  }
}

// Applies, in order, those of `count` rows of updates whose places lie in [first, end).
template <typename T, typename Merge>
void MergeRows(const Lines lines, const int64_t* index, int64_t count, const T* updates,
               int64_t first, int64_t end, T* out, Merge merge) {
  const auto place_of = [&](int64_t i) {
    return std::max<int64_t>(std::min(index[i], lines.length - 1), 0);
  };
  if (lines.inner == 1) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = place_of(i);
      if (place >= first && place < end) out[place] = merge(out[place], updates[i]);
    }
    return;
  }
  // A batch's own rows are listed first. That takes no branch, which scattered places would defeat,
  // and lets their cache misses overlap.
  constexpr int64_t kBatch = 64;
  struct Row {
    const T* from;
    T* to;
  } own[kBatch];
  for (int64_t batch = 0; batch < count; batch += kBatch) {
    int owned = 0;
    for (int64_t i = batch; i < std::min(batch + kBatch, count); ++i) {
      const int64_t place = place_of(i);
      own[owned] = {updates + i * lines.inner, out + place * lines.inner};
      owned += static_cast<int>(place >= first) & static_cast<int>(place < end);
    }
    const std::span<const Row> rows(own, owned);
    for (const Row& row : rows) __builtin_prefetch(row.to, 1);
    const auto merge_rows = [rows, merge, length = lines.inner] {
      for (const Row row : rows) {
#pragma omp simd
        for (int64_t j = 0; j < length; ++j) row.to[j] = merge(row.to[j], row.from[j]);
      }
    };
    lines.inner < kFewestForWide ? merge_rows() : RunWide(merge_rows);
  }
}

// Each thread owns a range of the result's rows, so every element meets its updates in the order of
// Index, however many threads there are.
template <typename T, typename Merge>
Call BindScatter(const KernelContext& k, Merge merge) {
  const Lines lines = LinesAlongAxis(k);
  // Zeros or a slice need not be written out first, only to be copied.
  const Strides packed = PackedStrides(k.shape("X")), *const offered = k.OfferedStrides("X");
  const bool strided = offered != nullptr && ((*offered)[-1] == 0 || (*offered)[-1] == 1);
  if (strided) k.TakeStrides("X");
  const StridedCopy copy(k.type("X"), strided ? *offered : packed, packed);
  return [=, x = k.Input<T>("X"), index = k.Input<int64_t>("Index"),
          updates = k.Input<T>("Updates"), out = k.Output<T>("Out")] {
    const int64_t size = lines.length, inner = lines.inner;
    const int64_t copied = x.data() == out.data() ? 0 : out.size();
    // Threads that share a block each read all of Index, which long rows or a long copy pay for.
    const int64_t unit = inner < 8 && index.size() > copied / lines.outer / 32 ? size : 1;
    const int64_t units = lines.outer * size / unit;
    const int threads =
        static_cast<int>(std::min<int64_t>(PartCount(copied + updates.size(), kCheapGrain), units));
    ParallelParts(threads, [&](int thread) {
      const int64_t begin = PartBegin(units, threads, thread) * unit;
      const int64_t end = PartBegin(units, threads, thread + 1) * unit;
      if (copied > 0) copy.Gather(x.data(), begin * inner, end * inner, &out[begin * inner]);
      if (inner == 1 && begin % size == 0 && end % size == 0) {
        return MergeElements((end - begin) / size, size, index.data(), index.size(),
                             updates.data() + begin / size * index.size(), &out[begin], merge);
      }
      for (int64_t block = begin / size; block * size < end; ++block) {
        const int64_t first = block * size;
        MergeRows(lines, index.data(), index.size(), updates.data() + block * index.size() * inner,
                  begin - first, end - first, &out[first * inner], merge);
      }
    });
  };
}

Shape CheckUpdates(const OpInfo& op, int axis) {
  const Shape expected = GatheredShape(op, axis);
  OPGRAD_REQUIRE(Compatible(op.shape("Updates"), expected), op.Describe("X"), ", ",
                 op.Describe("Index"), " and ", op.Describe("Updates"),
                 "; Updates must have the shape that gather would give, ", expected, ".");
  return op.shape("X");
}

// Where an index is repeated, only its last update reaches the result.
Var IsLastUpdate(const Var& x, const Var& index, int axis) {
  const Var order = Reshape(Arange(x.program(), 0, index.count()), index.sizes());
  const Var last =
      Scatter(FillConstant(x.program(), {x.size(axis)}, 0, DType::kInt64), index, order);
  Sizes shape = index.sizes();
  shape.resize(shape.size() + x.rank() - axis - 1, 1);
  return Reshape(Equal(Gather(last, index), order), shape);
}

Vars Gradients(const GradContext& op, const Var& index, bool accumulate) {
  const Var dy = op.Grad("Out");
  const int axis = NormalizeAxis(op.Int("axis"), dy.rank());
  const Var rows = Gather(dy, index, axis);
  if (accumulate) return {dy, {}, rows};
  return {Scatter(dy, index, ZerosLike(op.Input("Updates")), axis),
          {},
          Where(IsLastUpdate(op.Input("X"), index, axis), rows, 0)};
}

// The indices are checked in a step of their own, which leaves one that cannot fail. That one may
// then write into state.
template <bool kAccumulate>
void CheckedScatter(OpBuilder& record) {
  record.Input("X")
      .Input("Index", kIndices)
      .Input("Updates")
      .Output("Out")
      .Attr("axis", 0, "The axis of X that is indexed.")
      .Accepts(kAnyDType)
      .Shape([](const OpInfo& op) { return CheckUpdates(op, IndexedAxis(op)); })
      .Body([](const OpContext& op, Var x, Var, Var updates) {
        return Apply("scatter_clipped", {x, NormalizedIndex(op), updates},
                     {{"axis", op.Int("axis")}, {"accumulate", kAccumulate}});
      })
      .Gradient([](const GradContext& op) { return Gradients(op, op.Input("Index"), kAccumulate); })
      .Sample({{"X", Draw({2, 4, 3})},
               {"Index", {{3, 0, -1}, {1, 1, 1}}},
               {"Updates", Draw({2, 2, 3, 3})}},
              {{"axis", -2}})
      .Sample({{"X", Draw({3, 19})}, {"Index", 1}, {"Updates", Draw({19})}})
      .Invalid({{"X", Draw({3})}, {"Index", {3}}, {"Updates", Draw({1})}}, {},
               "index 3 is out of range")
      .Invalid({{"X", Draw({3})}, {"Index", {0}}, {"Updates", Draw({2})}}, {}, "gather would give");
}

}  // namespace

OPGRAD_REGISTER_OP(scatter_add)
    .Doc(
        "X, with each slice of Updates added at its index along the axis, as by NumPy's add.at. "
        "Updates has the shape that `gather` would give. Repeated indices add up in order, so the "
        "result does not depend on threads. Assigned to X, it touches only those slices.")
    .With(CheckedScatter<true>)
    .Example({{"X", {10.0, 20.0, 30.0}}, {"Index", {2, 0, 2}}, {"Updates", {1.0, 2.0, 3.0}}},
             {{"Out", {12.0, 20.0, 34.0}}});

OPGRAD_REGISTER_OP(scatter)
    .Doc(
        "X, with each slice of Updates written at its index along the axis. Updates has the shape "
        "that `gather` would give. Of repeated indices the last wins, and only it gets a gradient. "
        "Assigned to X, it touches only those slices.")
    .With(CheckedScatter<false>)
    .Example({{"X", {10.0, 20.0, 30.0}}, {"Index", {2, 0, 2}}, {"Updates", {1.0, 2.0, 3.0}}},
             {{"Out", {2.0, 20.0, 3.0}}});

OPGRAD_REGISTER_OP(scatter_clipped)
    .Doc(
        "`scatter` or `scatter_add`, where an index below 0 stands for the first place and one "
        "past the end for the last. It cannot fail, so it may update state in place.")
    .Input("X")
    .Input("Index", DType::kInt64)
    .Input("Updates")
    .Output("Out")
    .Attr("axis", 0, "The axis of X that is indexed.")
    .Attr("accumulate", false, "Whether updates are added, rather than written.")
    .Shape([](const OpInfo& op) { return CheckUpdates(op, AxisOf(op)); })
    .Kernel<kAnyDType>([]<typename T>(const KernelContext& k) {
      if (!k.Bool("accumulate")) return BindScatter<T>(k, [](T, T update) { return update; });
      return BindScatter<T>(
          k, [](T old, T update) { return static_cast<T>(Wrapping(old) + Wrapping(update)); });
    })
    .InPlace("Out", "X")
    .Gradient([](const GradContext& op, Var, Var, Var x, Var index) {
      return Gradients(op, Clip(index, 0, x.size(op.Int("axis")) - 1), op.Bool("accumulate"));
    })
    .Example({{"X", {10.0, 20.0, 30.0}}, {"Index", {7, -1}}, {"Updates", {1.0, 2.0}}},
             {{"Out", {2.0, 20.0, 1.0}}})
    .Sample({{"X", Draw({2, 3})}, {"Index", {5, 2, 0}}, {"Updates", Draw({2, 3})}},
            {{"axis", 1}, {"accumulate", true}});

}  // namespace opgrad
