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

template <typename T, typename End = row::Rest<T>>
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
  using Lane = typename ResampleShuffles<T>::Lane;
  constexpr int64_t kLanes = row::kLanes<T>;
  const hn::ScalableTag<T> d;
  const ResampleShuffles<T>& shuffles = plan.shuffles;
  const int64_t *const bounds = shuffles.first.data(), *const offsets = shuffles.offsets.data();
  const Lane* const sources = shuffles.sources.data();
  const T *const weights = shuffles.weights.data(), *const zeros = shuffles.zeros.data();
  const row::Rest<T> window{0, std::min(plan.row, kLanes)};
  row::ForEach<T, End>(0, count, [=](auto at) OPGRAD_LAMBDA {
    auto sum = at.Load(zeros);
    for (int64_t i = bounds[at.at / kLanes], end = bounds[at.at / kLanes + 1]; i < end; ++i) {
      const auto lanes = hn::LoadU(hn::ScalableTag<Lane>(), sources + i * kLanes);
      const auto values =
          hn::TableLookupLanes(window.Load(from + offsets[i]), hn::IndicesFromVec(d, lanes));
      const auto weight = hn::LoadU(d, weights + i * kLanes);
      sum = hn::IfThenElse(hn::Eq(weight, hn::Zero(d)), sum, hn::MulAdd(values, weight, sum));
    }
    at.Store(sum, to);
  });
}

template <typename T>
void Resample(const Resampling<T>& plan, const T* x, T* y, int64_t begin, int64_t end, T* scratch) {
  const int64_t rows = std::ssize(plan.rows.first) - 1;
  const int64_t length = (std::ssize(plan.columns.first) - 1) * plan.pixel;
  const int64_t padded = (length + row::kLanes<T> - 1) / row::kLanes<T> * row::kLanes<T>;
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
        // A load would stall on a masked store just before it.
        if (kept[slot] != from) {
          MapColumns<T, row::PaddedRest<T>>(plan, kept[slot] = from, scratch + slot * padded);
        }
        mapped[tap] = {slot * padded, taps[tap].weight};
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

ResampleLoop<float> FloatResampleLoop() { return {Resample<float>, row::kLanes<float>}; }
ResampleLoop<double> DoubleResampleLoop() { return {Resample<double>, row::kLanes<double>}; }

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
