#pragma once

#include <algorithm>

#include "opgrad/framework/core/strided.h"
#include "opgrad/operators/reduce/reduction.h"

namespace opgrad {

// The plain kernel of a reduction: starting from `identity`, each result becomes
// combine(result, element) for its elements in order, and is then converted to Out.
template <typename T, typename Out, typename Total, typename Combine>
Call BindPlainFold(const KernelContext& k, Total identity, Combine combine) {
  const Shape& shape = k.shape("X");
  const StridedWalk<2> walk(shape, {PackedStrides(shape), BroadcastStrides(KeptShape(k), shape)});
  const Buffer<Out> out = k.Output<Out>("Out");
  return [=, x = k.Input<T>("X"), totals = k.Scratch<Total>(out.size())] {
    std::ranges::fill(totals, identity);
    walk.ForEach([&, from = x.data(), to = totals.data()](const auto& at) {
      to[at[1]] = combine(to[at[1]], static_cast<Total>(from[at[0]]));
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
