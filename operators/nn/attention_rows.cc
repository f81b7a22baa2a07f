#include "opgrad/operators/nn/attention_rows.h"

#include <limits>

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/attention_rows.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"
#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE::row {
namespace {

template <typename T>
constexpr T kHidden = -std::numeric_limits<T>::infinity();

template <typename T>
void AddBias(const T* bias, int64_t step, T* scores, int64_t count) {
  ForEach<T>(0, count, [=](auto at) HWY_ATTR {
    at.Store(hn::Add(at.Load(scores), step == 0 ? Splat(*bias) : at.Load(bias)), scores);
  });
}

template <typename T>
void Hide(const bool* mask, int64_t step, T* HWY_RESTRICT scores, int64_t count) {
  if (step == 0) {
    if (!*mask) std::fill_n(scores, count, kHidden<T>);
    return;
  }
  // GCC vectorises a test of bytes, but not of bools.
  const auto* bytes = reinterpret_cast<const uint8_t*>(mask);
  for (int64_t i = 0; i < count; ++i) {
    const T score = scores[i];
    scores[i] = bytes[i] != 0 ? score : kHidden<T>;
  }
}

// The maximum may miss a NaN. The sum does not, and spreads it over the row.
template <typename T>
void Weigh(T* scores, int64_t count) {
  constexpr hn::ScalableTag<T> d;
  Vec<T> tops = Splat(kHidden<T>);
  ForEach<T, PaddedRest<T>>(0, count, [&](auto at) HWY_ATTR {
    tops = hn::Max(tops, at.Pad(at.Load(scores), kHidden<T>));
  });
  const T top = hn::GetLane(hn::MaxOfLanes(d, tops));
  const T shift = top == kHidden<T> ? 0 : top;
  const T sum = Sum<T, PaddedRest<T>>(0, count, [=](auto at) HWY_ATTR {
    const Vec<T> power = BoundedExp(d, hn::Sub(at.Load(scores), Splat(shift)));
    at.Store(power, scores);
    return power;
  });
  if (sum == 0) return;
  const T factor = 1 / sum;
  ForEach<T, PaddedRest<T>>(0, count, [=](auto at) HWY_ATTR {
    at.Store(hn::Mul(at.Load(scores), Splat(factor)), scores);
  });
}

template <typename T>
void WeighGrad(const T* weights, T* gradient, int64_t count) {
  const T mean = Sum<T, PaddedRest<T>>(
      0, count, [=](auto at) HWY_ATTR { return hn::Mul(at.Load(weights), at.Load(gradient)); });
  ForEach<T, PaddedRest<T>>(0, count, [=](auto at) HWY_ATTR {
    at.Store(hn::Mul(at.Load(weights), hn::Sub(at.Load(gradient), Splat(mean))), gradient);
  });
}

template <typename T>
constexpr AttentionLoops<T> kLoops = {AddBias<T>, Hide<T>, Weigh<T>, WeighGrad<T>};

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE::row

namespace opgrad::HWY_NAMESPACE {
namespace {

AttentionLoops<float> FloatAttentionLoops() { return row::kLoops<float>; }
AttentionLoops<double> DoubleAttentionLoops() { return row::kLoops<double>; }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FloatAttentionLoops);
HWY_EXPORT(DoubleAttentionLoops);

template <>
AttentionLoops<float> FindAttentionLoops() {
  return OPGRAD_DISPATCH(FloatAttentionLoops)();
}

template <>
AttentionLoops<double> FindAttentionLoops() {
  return OPGRAD_DISPATCH(DoubleAttentionLoops)();
}

}  // namespace opgrad
#endif
