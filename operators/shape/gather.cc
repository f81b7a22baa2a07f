#include <algorithm>

#include "opgrad/framework/core/row_copy.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/shape/indexing.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// Everything comes by value, since the compiler must assume that a copy changes all other memory.
template <typename Index, typename Copy>
[[gnu::noinline]] void GatherRows(Copy copy, int64_t bytes, const std::byte* rows, int64_t size,
                                  const Index* places, int64_t count, std::byte* to) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    copy(rows + NormalizeIndex(places[i], size) * bytes, to + i * bytes);
  }
}

template <typename Index>
Call BindGather(const KernelContext& k) {
  const Lines lines = LinesAlongAxis(k);
  return [lines, bytes = lines.inner * SizeOf(k.dtype()), x = k.Input<std::byte>("X"),
          index = k.Input<Index>("Index"), out = k.Output<std::byte>("Out")] {
    const int64_t count = index.size(), grain = kCheapGrain / (lines.inner + 3);
    ParallelFor(lines.outer * count, grain, [&](int64_t begin, int64_t end) {
      VisitRowCopy(bytes, [&](auto copy) {
        for (int64_t block = begin / count; block * count < end; ++block) {
          const int64_t first = std::max(begin, block * count);
          GatherRows(copy, bytes, x.data() + block * lines.length * bytes, lines.length,
                     &index[first - block * count], std::min(end, (block + 1) * count) - first,
                     &out[first * bytes]);
        }
      });
    });
  };
}

}  // namespace

OPGRAD_REGISTER_OP(gather)
    .Doc(
        "NumPy's take: the slices of X at the given places along an axis. The result has X's "
        "shape, with that of Index in place of the axis. A negative index counts from the end, and "
        "one out of range is an error.")
    .Input("X")
    .Input("Index", kIndices)
    .Output("Out")
    .Attr("axis", 0, "The axis of X that is indexed.")
    .Shape([](const OpInfo& op) { return GatheredShape(op, IndexedAxis(op)); })
    .Kernel<kAnyDType>([](const KernelContext& k) {
      return k.type("Index").dtype == DType::kInt32 ? BindGather<int32_t>(k)
                                                    : BindGather<int64_t>(k);
    })
    // Optimizers recognise this form, and update only the rows that were read.
    .Gradient([](const GradContext& op, Var dy, Var, Var x, Var index) {
      return ScatterAdd(ZerosLike(x), index, dy, op.Int("axis"));
    })
    .Example({{"X", {10.0, 20.0, 30.0}}, {"Index", {2, 0, -1}}}, {{"Out", {30.0, 10.0, 30.0}}})
    .Sample({{"X", Draw({2, 4, 3})}, {"Index", {{3, 0, -1}, {1, 1, -4}}}}, {{"axis", -2}})
    .Sample({{"X", Draw({3, 19})}, {"Index", 1}})
    .Invalid({{"X", Draw({3})}, {"Index", {0, -4}}}, {}, "index -4 is out of range");

}  // namespace opgrad
