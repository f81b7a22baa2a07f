#include "opgrad/operators/nn/kernel/resample_loops.h"

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/kernel/resample_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

// Adds up runs of `length` elements, one for each tap.
template <typename T>
HWY_INLINE void Blend(const ResampleTap<T>* taps, int64_t count, const T* from, T* to,
                      int64_t length) {
  const auto term = [from](auto at, ResampleTap<T> tap) OPGRAD_LAMBDA {
    return hn::Mul(at.Load(from + tap.offset), row::Splat(tap.weight));
  };
  if (count == 0) {
    row::ForEach<T>(0, length, [=](auto at) OPGRAD_LAMBDA { at.Store(row::Splat<T>(0), to); });
  } else if (count == 1) {
    row::ForEach<T>(0, length,
                    [=, a = taps[0]](auto at) OPGRAD_LAMBDA { at.Store(term(at, a), to); });
  } else {
    row::ForEach<T>(0, length, [=, a = taps[0], b = taps[1]](auto at) OPGRAD_LAMBDA {
      auto sum = hn::Add(term(at, a), term(at, b));
      for (int64_t i = 2; i < count; ++i) sum = hn::Add(sum, term(at, taps[i]));
      at.Store(sum, to);
    });
  }
}

template <typename T>
void MapColumns(const Resampling<T>& plan, const T* from, T* to) {
  const ResampleTap<T>* const taps = plan.columns.all.data();
  const int64_t* const first = plan.columns.first.data();
  const int64_t count = std::ssize(plan.columns.first) - 1, pixel = plan.pixel;
  if (pixel > 1) {
    for (int64_t i = 0; i < count; ++i) {
      Blend(taps + first[i], first[i + 1] - first[i], from, to + i * pixel, pixel);
    }
    return;
  }
  for (int64_t i = 0, tap = 0; i < count; ++i) {
    const int64_t end = first[i + 1];
    T sum = 0;
    if (tap < end) sum = from[taps[tap].offset] * taps[tap].weight, ++tap;
    for (; tap < end; ++tap) sum += from[taps[tap].offset] * taps[tap].weight;
    to[i] = sum;
  }
}

template <typename T>
void Resample(const Resampling<T>& plan, const T* x, T* y, int64_t begin, int64_t end, T* scratch) {
  const int64_t rows = std::ssize(plan.rows.first) - 1;
  const int64_t length = (std::ssize(plan.columns.first) - 1) * plan.pixel;
  const T* kept[2] = {};  // The rows whose mapped columns are in `scratch`.
  const T* plane = x + begin / rows * plan.plane;
  for (int64_t i = begin, place = begin % rows; i < end; ++i, ++place) {
    if (place == rows) place = 0, plane += plan.plane;
    const ResampleTap<T>* const taps = plan.rows.all.data() + plan.rows.first[place];
    const int64_t count = plan.rows.first[place + 1] - plan.rows.first[place];
    T* const to = y + i * length;
    if (count == 0) {
      Blend(taps, 0, x, to, length);
    } else if (plan.columns_first) {
      ResampleTap<T> mapped[2];
      int slot = plane + taps[0].offset == kept[1] ? 1 : 0;
      for (int64_t tap = 0; tap < count; ++tap, slot ^= 1) {
        const T* const from = plane + taps[tap].offset;
        if (kept[slot] != from) MapColumns(plan, kept[slot] = from, scratch + slot * length);
        mapped[tap] = {slot * length, taps[tap].weight};
      }
      Blend(mapped, std::min<int64_t>(count, 2), scratch, to, length);
    } else if (count == 1 && taps[0].weight == 1) {
      MapColumns(plan, plane + taps[0].offset, to);
    } else {
      Blend(taps, count, plane, scratch, plan.row);
      MapColumns(plan, scratch, to);
    }
  }
}

ResampleLoop<float> FloatResampleLoop() { return Resample<float>; }
ResampleLoop<double> DoubleResampleLoop() { return Resample<double>; }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FloatResampleLoop);
HWY_EXPORT(DoubleResampleLoop);

template <>
ResampleLoop<float> FindResampleLoop() {
  return OPGRAD_DISPATCH(FloatResampleLoop)();
}

template <>
ResampleLoop<double> FindResampleLoop() {
  return OPGRAD_DISPATCH(DoubleResampleLoop)();
}

}  // namespace opgrad
#endif
