#include <algorithm>
#include <bit>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// A hash table of positions with linear probing, at most half full.
template <typename T>
Call BindFirstOccurrence(const KernelContext& k) {
  constexpr int64_t kFree = -1;
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const auto x = k.Input<T>("X");
  const int bits = std::bit_width(static_cast<uint64_t>(x.size())) + 1;
  return [=, out = k.Output<int64_t>("Out"), table = k.Scratch<int64_t>(int64_t{1} << bits)] {
    std::ranges::fill(table, kFree);
    for (int64_t i = 0; i < x.size(); ++i) {
      auto slot = static_cast<int64_t>(static_cast<uint64_t>(x[i]) * kGoldenRatio >> (64 - bits));
      while (table[slot] != kFree && x[table[slot]] != x[i]) slot = (slot + 1) & (table.size() - 1);
      if (table[slot] == kFree) table[slot] = i;
      out[i] = table[slot];
    }
  };
}

}  // namespace

OPGRAD_REGISTER_OP(first_occurrence)
    .Doc("For each element of the vector X, the position of the first that equals it, as int64.")
    .Input("X")
    .Output("Out")
    .Shape([](const OpInfo& op) {
      OPGRAD_REQUIRE(op.shape("X").rank() == 1, op.Describe("X"), "; it must be a vector.");
      return TensorType{DType::kInt64, op.shape("X")};
    })
    .Kernel<kIndices>([]<typename T>(const KernelContext& k) { return BindFirstOccurrence<T>(k); })
    .NotDifferentiable()
    .Example({{"X", {7, 3, 7, 7}}}, {{"Out", {0, 1, 0, 0}}})
    .Invalid({{"X", 7}}, {}, "must be a vector");

OPGRAD_REGISTER_OP(merge_rows)
    .Doc(
        "Of the Rows whose Index names one row of X, the first becomes their sum and the others "
        "zeros, so no size depends on data. Index is a vector, and X's values are not read.")
    .Input("X", kShapeOnly)
    .Input("Index", kIndices)
    .Input("Rows")
    .Output("Out")
    .Body([](Var x, Var index, Var rows) {
      const Var first = Apply("first_occurrence", {Apply("normalize_index", {x, index})});
      return ScatterAdd(ZerosLike(rows), first, rows);
    })
    .Example({{"X", Draw({9})}, {"Index", {8, 3, -1}}, {"Rows", {1.0, 5.0, 2.0}}},
             {{"Out", {3.0, 5.0, 0.0}}})
    .Sample({{"X", Draw({5, 3})}, {"Index", {4, 0, 4, 4}}, {"Rows", Draw({4, 3})}});

}  // namespace opgrad
