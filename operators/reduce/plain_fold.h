#pragma once

#include <algorithm>
#include <numeric>

#include "opgrad/framework/core/strided.h"
#include "opgrad/operators/reduce/reduction.h"

namespace opgrad {

// Compilers vectorise loops over bytes, but not over bools.
template <typename T>
using ByteIfBool = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

// The plain kernel of a reduction: starting from `identity`, each result becomes
// combine(result, element) for its elements in order, and is then converted to Out.
template <typename T, typename Out, typename Total, typename Combine>
Call BindPlainFold(const KernelContext& k, Total identity, Combine combine) {
  using Stored = ByteIfBool<T>;
  const auto fold = [=](Total total, Stored x) { return combine(total, static_cast<Total>(x)); };
  const Shape& shape = k.shape("X");
  const StridedWalk<2> walk(shape, {PackedStrides(shape), BroadcastStrides(KeptShape(k), shape)});
  const Buffer<Out> out = k.Output<Out>("Out");
  return [=, x = k.Input<T>("X"), totals = k.Scratch<Total>(out.size())] {
    std::ranges::fill(totals, identity);
    // A row folds into one result or into as many as it is long. Either loop can be vectorised.
    walk.ForEachRow(0, walk.count(), [&](const auto& at, int64_t length) {
      const Stored* from = reinterpret_cast<const Stored*>(x.data()) + at[0];
      Total* to = totals.data() + at[1];
      if (walk.steps()[1] == 0) {
        *to = std::accumulate(from, from + length, *to, fold);
      } else {
        std::transform(to, to + length, from, to, fold);
      }
    });
    std::ranges::copy(totals, out.begin());
  };
}

// What sums and products of T come out as, and the wider or wrapping type that they are kept in.
template <typename T>
using TotalOf = std::conditional_t<std::is_floating_point_v<T>, T, int64_t>;
template <typename T>
using WideTotalOf = std::conditional_t<std::is_floating_point_v<T>, long double, uint64_t>;

inline DType TotalDType(const OpInfo& op) {
  return IsFloat(op.dtype()) ? op.dtype() : DType::kInt64;
}

}  // namespace opgrad
