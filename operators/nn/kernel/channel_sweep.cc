#include "opgrad/operators/nn/kernel/channel_sweep.h"

#include <algorithm>
#include <numeric>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/threads.h"

namespace opgrad {
namespace {

// The length of a few rows that, taken as one, are long and end on a cache line. That pays only if
// the rows far outnumber them.
int64_t JoinedWidth(int64_t width, int64_t rows) {
  constexpr int64_t kLine = 16, kShortest = 64, kLongest = 1024, kFewestJoined = 8;
  int64_t joined = std::lcm(width, kLine);
  joined = RoundUp(kShortest, joined);
  return joined <= kLongest && joined * kFewestJoined <= width * rows ? joined : width;
}

}  // namespace

template <typename T>
ChannelSweep<T>::ChannelSweep(const KernelContext& k, const Shape& shape, int64_t axis)
    : rows_(shape.Slice(0, NormalizeAxis(axis, shape.rank())).count()),
      channels_(shape[axis]),
      run_(shape.count() / rows_ / channels_),
      by_column_(run_ < kLongRun),
      width_(by_column_ ? JoinedWidth(channels_ * run_, rows_) : channels_),
      part_stride_(2 * width_ + kAlignment / sizeof(double)),  // Threads share no cache line.
      parts_(PartCount(shape.count(), kCheapGrain)),
      loops_(by_column_ ? FindChannelLoops<T>().columns : FindChannelLoops<T>().run),
      totals_(k.Scratch<double>(parts_ * part_stride_)),
      repeated_(k.Scratch<T>(width_ > channels_ ? 4 * width_ : 0)) {}

template <typename T>
const T* ChannelSweep<T>::ByColumn(const T* values, int place) const {
  if (width_ == channels_ || values == nullptr) return values;
  T* const columns = repeated_.data() + place * width_;
  for (int64_t c = 0; c < channels_; ++c) std::fill_n(columns + c * run_, run_, values[c]);
  for (int64_t length = channels_ * run_, i = length; i < width_; i += length) {
    std::copy_n(columns, length, columns + i);
  }
  return columns;
}

template <typename T>
template <typename Visitor>
void ChannelSweep<T>::ForEachPiece(int64_t rows, int parts, const Visitor& visit) const {
  const int64_t elements = rows * channels_ * run_;
  const int64_t count = by_column_ ? DivideUp(elements, width_) : rows * channels_;
  ParallelParts(parts, [&](int part) {
    const int64_t begin = PartBegin(count, parts, part), end = PartBegin(count, parts, part + 1);
    if (by_column_) {
      return visit(part, begin * width_, std::min(end * width_, elements) - begin * width_, width_,
                   0);
    }
    for (int64_t i = begin; i < end; ++i) visit(part, i * run_, run_, run_, i % channels_);
  });
}

template <typename T>
void ChannelSweep<T>::Reduce(const T* x, const T* w, const T* centre, int64_t rows) const {
  const int parts = std::min(parts_, PartCount(rows * channels_ * run_, kCheapGrain));
  double* const totals = totals_.data();
  std::fill_n(totals, parts * part_stride_, 0);
  centre = ByColumn(centre, 0);
  ForEachPiece(rows, parts, [&](int part, int64_t at, int64_t count, int64_t width, int64_t c) {
    double* const sum = totals + part * part_stride_ + c;
    loops_.reduce(x + at, w == nullptr ? w : w + at, count, width, centre + c, sum, sum + width_);
  });
  for (int part = 1; part < parts; ++part) {
    for (int64_t i = 0; i < 2 * width_; ++i) totals[i] += totals[part * part_stride_ + i];
  }
  if (width_ == channels_) return;
  for (double* columns : {sums(), products()}) {
    for (int64_t length = channels_ * run_, first = length; first < width_; first += length) {
      for (int64_t i = 0; i < length; ++i) columns[i] += columns[first + i];
    }
    for (int64_t c = 0; c < channels_; ++c) {
      columns[c] = std::accumulate(columns + c * run_, columns + (c + 1) * run_, 0.0);
    }
  }
}

template <typename T>
void ChannelSweep<T>::Map(const T* x, const T* w, const ChannelMap<T>& map, T* out) const {
  const ChannelMap<T> m = {ByColumn(map.centre, 0), ByColumn(map.slope, 1), ByColumn(map.offset, 2),
                           ByColumn(map.gain, 3)};
  ForEachPiece(rows_, parts_, [&](int, int64_t at, int64_t count, int64_t width, int64_t c) {
    loops_.map(x + at, w == nullptr ? w : w + at, count, width,
               {m.centre + c, m.slope + c, m.offset + c, w == nullptr ? w : m.gain + c}, out + at);
  });
}

template class ChannelSweep<float>;
template class ChannelSweep<double>;

}  // namespace opgrad
