#include "opgrad/operators/reduce/fold_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/reduce/fold_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/operators/reduce/folds-inl.h"
#include "opgrad/operators/reduce/lines-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <class Op, typename T, Fold kFold = Fold::kSum>
void FoldLines(const LineRange& range, const void* from, void* to) {
  ForEachLine<T>(range, [x = static_cast<const T*>(from), to](auto& line) OPGRAD_LAMBDA {
    const auto term = [=](auto at) OPGRAD_LAMBDA {
      const auto value = at.Load(x);
      if constexpr (kFold == Fold::kSumOfSquares) return hn::Mul(value, value);
      return kFold == Fold::kSumOfMagnitudes ? hn::Abs(value) : value;
    };
    line.StoreByLine(line.Fold(Op(), term), static_cast<T*>(to));
  });
}

// Two passes without a branch, which would be mispredicted.
template <bool kLargest, typename T>
void SearchLines(const LineRange& range, const void* from, void* to) {
  ForEachLine<T>(range, [x = static_cast<const T*>(from), to](auto& line) OPGRAD_LAMBDA {
    using Least = Choosing<false, false>;
    const auto best =
        line.Fold(Choosing<kLargest>(), [=](auto at) OPGRAD_LAMBDA { return at.Load(x); });
    const auto first = line.template Fold<1>(Least(), [=](auto at) OPGRAD_LAMBDA {
      const auto value = at.Load(x);
      return hn::IfThenElse(hn::Or(hn::Eq(value, at.Of(best)), hn::IsNaN(value)), at.Position(),
                            row::Splat<T>(Least::kIdentity));
    });
    line.StoreByLine(first, static_cast<T*>(to));
  });
}

template <typename T>
FoldLoop TypedFoldLoop(Fold fold) {
  constexpr FoldLoop kLoops[] = {FoldLines<Adding, T>,
                                 FoldLines<Multiplying, T>,
                                 FoldLines<Choosing<true>, T>,
                                 FoldLines<Choosing<false>, T>,
                                 FoldLines<Adding, T, Fold::kSumOfSquares>,
                                 FoldLines<Adding, T, Fold::kSumOfMagnitudes>,
                                 SearchLines<true, T>,
                                 SearchLines<false, T>};
  return kLoops[static_cast<int>(fold)];
}

FoldLoop FindFoldLoop(Fold fold, DType dtype) {
  if (!IsFloat(dtype)) FailOnDType(dtype, kFloats);
  return dtype == DType::kFloat32 ? TypedFoldLoop<float>(fold) : TypedFoldLoop<double>(fold);
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FindFoldLoop);

FoldLoop VectorFoldLoop(Fold fold, DType dtype) {
  return OPGRAD_DISPATCH(FindFoldLoop)(fold, dtype);
}

}  // namespace opgrad
#endif
