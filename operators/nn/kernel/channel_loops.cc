#include "opgrad/operators/nn/kernel/channel_loops.h"

#include <algorithm>

#include "opgrad/framework/kernel/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/kernel/channel_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <typename T, class Place>
HWY_INLINE row::Terms<T> TermsAt(Place at, const T* x, const T* w, row::Vec<T> centre) {
  const auto centred = hn::Sub(at.Load(x), centre);
  const auto weight = w == nullptr ? centred : at.Load(w);
  return {weight, hn::Mul(weight, centred)};
}

template <typename T>
void ReduceRun(const T* x, const T* w, int64_t count, int64_t /*width*/, const T* centre,
               double* sum, double* product) {
  const auto sums = row::Sums<T>(0, count,
                                 [x, w, middle = row::Splat(*centre)](auto at)
                                     OPGRAD_LAMBDA { return TermsAt(at, x, w, middle); });
  *sum += sums[0];
  *product += sums[1];
}

// Columns whose sums fit the first-level cache. Rows are swept from left to right, a few together,
// and after some sweeps the sums move to doubles.
constexpr int64_t kWidest = 512, kSweep = 8, kSweeps = 16;

template <typename T>
void ReduceRows(const T* x, const T* w, int64_t rows, int64_t stride, int64_t width,
                const T* centre, double* sum, double* product) {
  HWY_ALIGN T sums[kWidest], products[kWidest];
  for (int64_t top = 0; top < rows; top += kSweep) {
    const int64_t bottom = std::min(top + kSweep, rows);
    row::ForEach<T>(0, width, [&](auto at) OPGRAD_LAMBDA {
      const auto middle = at.Load(centre);
      row::Terms<T> total{row::Splat<T>(0), row::Splat<T>(0)};
      for (int64_t i = top * stride; i < bottom * stride; i += stride) {
        const row::Terms<T> next = TermsAt(at, x + i, w == nullptr ? w : w + i, middle);
        total = {hn::Add(total.first, next.first), hn::Add(total.second, next.second)};
      }
      const row::Whole<T> own{at.at};
      own.Store(top == 0 ? total.first : hn::Add(own.Load(sums), total.first), sums);
      own.Store(top == 0 ? total.second : hn::Add(own.Load(products), total.second), products);
    });
  }
  for (int64_t i = 0; i < width; ++i) sum[i] += sums[i];
  for (int64_t i = 0; i < width; ++i) product[i] += products[i];
}

template <typename T>
void ReduceColumns(const T* x, const T* w, int64_t count, int64_t width, const T* centre,
                   double* sum, double* product) {
  for (int64_t first = 0; first < count;) {
    const int64_t columns = std::min(width, count - first);
    const int64_t rows = std::min((count - first) / columns, kSweep * kSweeps);
    for (int64_t left = 0; left < columns; left += kWidest) {
      const int64_t at = first + left;
      ReduceRows(x + at, w == nullptr ? w : w + at, rows, width, std::min(kWidest, columns - left),
                 centre + left, sum + left, product + left);
    }
    first += rows * columns;
  }
}

template <typename T, bool kByColumn>
void Map(const T* x, const T* w, int64_t count, int64_t width, const ChannelMap<T>& map, T* out) {
  const ChannelMap<T> m = map;
  for (int64_t first = 0; first < count; first += width) {
    row::ForEach<T>(0, std::min(width, count - first), [=](auto at) OPGRAD_LAMBDA {
      const auto get = [=](const T* values) OPGRAD_LAMBDA {
        return kByColumn ? at.Load(values) : row::Splat(*values);
      };
      const auto centred = hn::Sub(at.Load(x + first), get(m.centre));
      auto result = hn::MulAdd(centred, get(m.slope), get(m.offset));
      if (w != nullptr) result = hn::MulAdd(at.Load(w + first), get(m.gain), result);
      at.Store(result, out + first);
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
