// A loop over an array of any length. Compiled once for each instruction set.

#if defined(OPGRAD_NN_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_NN_LANES_INL_H_
#undef OPGRAD_NN_LANES_INL_H_
#else
#define OPGRAD_NN_LANES_INL_H_
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Calls visit(d, i) to cover [begin, end): with whole vectors, then short ones, then single lanes.
template <typename T, typename Visitor>
HWY_INLINE void ForEachVector(int64_t begin, int64_t end, const Visitor& visit) {
  constexpr hn::ScalableTag<T> whole;
  constexpr hn::CappedTag<T, 16 / sizeof(T)> part;
  constexpr int64_t kWhole = hn::MaxLanes(whole), kPart = hn::MaxLanes(part);
  int64_t i = begin;
  for (; i + kWhole <= end; i += kWhole) visit(whole, i);
  if constexpr (kPart < kWhole) {
    for (; i + kPart <= end; i += kPart) visit(part, i);
  }
  if constexpr (kPart > 1) {
    for (; i < end; ++i) visit(hn::CappedTag<T, 1>(), i);
  }
}

}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
