#include "opgrad/operators/nn/kernel/channel_loops.h"

#include <algorithm>

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/kernel/channel_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/operators/nn/kernel/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

// The additions that a lane makes before its sum moves to a double.
constexpr int64_t kChain = 32;

template <typename D, typename T = hn::TFromD<D>>
struct Totals {
  HWY_INLINE void Add(const T* x, const T* w, int64_t at, hn::Vec<D> centre) {
    const auto centred = hn::Sub(hn::LoadU(D(), x + at), centre);
    const auto weight = w == nullptr ? centred : hn::LoadU(D(), w + at);
    sum = hn::Add(sum, weight);
    product = hn::MulAdd(weight, centred, product);
  }

  hn::Vec<D> sum, product;
};

template <typename T>
void ReduceRun(const T* x, const T* w, int64_t rows, int64_t width, const T* centre, double* sum,
               double* product) {
  constexpr hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const int64_t count = rows * width;
  const auto middle = hn::Set(d, *centre);
  int64_t i = 0;
  while (i + 2 * kLanes <= count) {
    Totals<hn::ScalableTag<T>> even{hn::Zero(d), hn::Zero(d)}, odd = even;
    for (const int64_t end = std::min(count, i + 2 * kChain * kLanes); i + 2 * kLanes <= end;
         i += 2 * kLanes) {
      even.Add(x, w, i, middle);
      odd.Add(x, w, i + kLanes, middle);
    }
    *sum += hn::GetLane(hn::SumOfLanes(d, hn::Add(even.sum, odd.sum)));
    *product += hn::GetLane(hn::SumOfLanes(d, hn::Add(even.product, odd.product)));
  }
  ForEachVector<T>(i, count, [&]<typename D>(D part, int64_t at) HWY_ATTR {
    Totals<D> rest{hn::Zero(part), hn::Zero(part)};
    rest.Add(x, w, at, hn::Set(part, *centre));
    *sum += hn::GetLane(hn::SumOfLanes(part, rest.sum));
    *product += hn::GetLane(hn::SumOfLanes(part, rest.product));
  });
}

template <typename T>
void ReduceColumns(const T* x, const T* w, int64_t rows, int64_t width, const T* centre,
                   double* sum, double* product) {
  for (int64_t first = 0; first < rows; first += kChain) {
    const int64_t last = std::min(rows, first + kChain);
    ForEachVector<T>(0, width, [&]<typename D>(D d, int64_t column) HWY_ATTR {
      constexpr int64_t kLanes = hn::MaxLanes(D());
      const auto middle = hn::LoadU(d, centre + column);
      Totals<D> totals{hn::Zero(d), hn::Zero(d)};
      for (int64_t row = first; row < last; ++row) totals.Add(x, w, row * width + column, middle);
      T sums[kLanes], products[kLanes];
      hn::StoreU(totals.sum, d, sums);
      hn::StoreU(totals.product, d, products);
      for (int64_t i = 0; i < kLanes; ++i) sum[column + i] += sums[i];
      for (int64_t i = 0; i < kLanes; ++i) product[column + i] += products[i];
    });
  }
}

template <typename T, bool kByColumn>
void Map(const T* x, const T* w, int64_t rows, int64_t width, const ChannelMap<T>& map, T* out) {
  const ChannelMap<T> m = map;
  for (int64_t row = 0; row < rows * width; row += width) {
    ForEachVector<T>(0, width, [=](auto d, int64_t i) HWY_ATTR {
      const auto get = [=](const T* values) HWY_ATTR {
        return kByColumn ? hn::LoadU(d, values + i) : hn::Set(d, *values);
      };
      const auto centred = hn::Sub(hn::LoadU(d, x + row + i), get(m.centre));
      auto result = hn::MulAdd(centred, get(m.slope), get(m.offset));
      if (w != nullptr) result = hn::MulAdd(hn::LoadU(d, w + row + i), get(m.gain), result);
      hn::StoreU(result, d, out + row + i);
    });
  }
}

template <typename T>
ChannelLoops<T> Loops() {
  return {{ReduceRun<T>, Map<T, false>}, {ReduceColumns<T>, Map<T, true>}};
}

ChannelLoops<float> FloatChannelLoops() { return Loops<float>(); }
ChannelLoops<double> DoubleChannelLoops() { return Loops<double>(); }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FloatChannelLoops);
HWY_EXPORT(DoubleChannelLoops);

template <>
ChannelLoops<float> FindChannelLoops() {
  return OPGRAD_DISPATCH(FloatChannelLoops)();
}

template <>
ChannelLoops<double> FindChannelLoops() {
  return OPGRAD_DISPATCH(DoubleChannelLoops)();
}

}  // namespace opgrad
#endif
