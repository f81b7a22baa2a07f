// The taps of a few points are worked out with vectors, and then serve every channel. Channels go
// several at a time, which share the loads of each tap.

#include "opgrad/operators/nn/kernel/blend.h"

#include <algorithm>
#include <array>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/operators/wanted_output.h"

namespace opgrad {
namespace {

constexpr int64_t kChunk = 128, kMostTaps = 64, kMostChannels = 4;

// For each combination of the axes' taps, and each point of a chunk.
template <typename T>
struct Taps {
  int64_t count, points;
  int32_t pixel[kMostTaps][kChunk];  // Negative outside X.
  T weight[kMostTaps][kChunk];
};

// Calls visit<count>(first) for groups of channels that cover [begin, end).
template <int kCount = kMostChannels, typename Visitor>
void ForEachGroup(int64_t begin, int64_t end, const Visitor& visit) {
  for (; begin + kCount <= end; begin += kCount) visit.template operator()<kCount>(begin);
  if constexpr (kCount > 1) ForEachGroup<kCount - 1>(begin, end, visit);
}

// A loop over few taps would cost more than they do, so kTaps is their count, unless it is 0.
template <int kCount, int kTaps, typename T>
[[gnu::noinline]] void Collect(const Taps<T>& taps, const T* x, int64_t plane, T* y,
                               int64_t stride) {
  for (int64_t i = 0, points = taps.points, count = kTaps > 0 ? kTaps : taps.count; i < points;
       ++i) {
    T sums[kCount] = {};
#pragma GCC unroll 4
    for (int64_t tap = 0; tap < count; ++tap) {
      if (taps.pixel[tap][i] < 0) continue;
      const T* const from = x + taps.pixel[tap][i];
#pragma GCC unroll 4
      for (int c = 0; c < kCount; ++c) {
        const T term = taps.weight[tap][i] * from[c * plane];
        sums[c] = kTaps == 1 ? term : sums[c] + term;
      }
    }
#pragma GCC unroll 4
    for (int c = 0; c < kCount; ++c) y[c * stride + i] = sums[c];
  }
}

// Calls visit(tap, point, pixel, the channels' dy) for each tap inside X.
template <int kCount, typename T, typename Visitor>
[[gnu::noinline]] void ForEachTap(const Taps<T>& taps, const T* dy, int64_t stride, Visitor visit) {
  for (int64_t i = 0, points = taps.points, count = taps.count; i < points; ++i) {
    T changes[kCount];
#pragma GCC unroll 4
    for (int c = 0; c < kCount; ++c) changes[c] = dy[c * stride + i];
    for (int64_t tap = 0; tap < count; ++tap) {
      if (taps.pixel[tap][i] >= 0) visit(tap, i, taps.pixel[tap][i], changes);
    }
  }
}

template <typename T>
class Blender {
 public:
  Blender(const KernelContext& k, int64_t taps)
      : shape_(k.shape("X")),
        channels_(shape_[1]),
        plane_(shape_.count() / shape_[0] / channels_),
        axes_(shape_.rank() - 2),
        axis_taps_(k.shape("Places")[2]),
        taps_(taps),
        points_(k.shape("Places")[3]),
        chunks_(DivideUp(points_, kChunk)),
        x_(k.Input<T>("X")),
        place_steps_(TakePlaceSteps(k)),
        places_(k.Input<T>("Places")),
        weights_(k.Input<T>("Weights")) {
    ones_.fill(1);
  }

  void Forward(T* y) const {
    ForEachChunk([&](int64_t image, int64_t first, const Taps<T>& taps) {
      ForEachGroup(image * channels_, (image + 1) * channels_, [&]<int kCount>(int64_t c) {
        const auto collect = taps_ == 1   ? Collect<kCount, 1, T>
                             : taps_ == 4 ? Collect<kCount, 4, T>
                                          : Collect<kCount, 0, T>;
        collect(taps, &x_[c * plane_], plane_, y + c * points_ + first, points_);
      });
    });
  }

  // Threads take whole planes, so that no two add to one pixel.
  void InputGradient(const T* dy, T* dx) const {
    const int64_t grain = kCheapGrain / (plane_ + points_ * taps_);
    ParallelFor(shape_[0] * channels_, grain, [&](int64_t begin, int64_t end) {
      Taps<T> taps;
      for (int64_t image = begin / channels_; begin < end; begin = ++image * channels_) {
        const int64_t stop = std::min(end, (image + 1) * channels_);
        std::fill(dx + begin * plane_, dx + stop * plane_, T{0});
        for (int64_t first = 0; first < points_; first += kChunk) {
          FindTaps(image, first, taps);
          ForEachGroup(begin, stop, [&]<int kCount>(int64_t group) {
            ForEachTap<kCount>(taps, dy + group * points_ + first, points_,
                               [&taps, plane = plane_, to = dx + group * plane_](
                                   int64_t tap, int64_t i, int64_t pixel, const T* changes) {
                                 const T weight = taps.weight[tap][i];
#pragma GCC unroll 4
                                 for (int c = 0; c < kCount; ++c)
                                   to[c * plane + pixel] += weight * changes[c];
                               });
          });
        }
      }
    });
  }

  void WeightGradient(const T* dy, T* dweights) const {
    ForEachChunk([&](int64_t image, int64_t first, const Taps<T>& taps) {
      T slopes[kMostTaps][kChunk];
      std::fill_n(slopes[0], taps_ * kChunk, T{0});
      ForEachGroup(image * channels_, (image + 1) * channels_, [&]<int kCount>(int64_t group) {
        ForEachTap<kCount>(taps, dy + group * points_ + first, points_,
                           [&slopes, plane = plane_, from = &x_[group * plane_]](
                               int64_t tap, int64_t i, int64_t pixel, const T* changes) {
                             T sum = changes[0] * from[pixel];
#pragma GCC unroll 4
                             for (int c = 1; c < kCount; ++c)
                               sum += changes[c] * from[c * plane + pixel];
                             slopes[tap][i] += sum;
                           });
      });
      RunWide([&] { ShareSlopes(image, first, taps.points, slopes, dweights); });
    });
  }

 private:
  static Strides TakePlaceSteps(const KernelContext& k) {
    const Strides* const offered = k.OfferedStrides("Places");
    if (offered == nullptr) return PackedStrides(k.shape("Places"));
    k.TakeStrides("Places");
    return *offered;
  }

  // The offset in Weights of a tap's first point.
  int64_t Start(int64_t image, int axis, int64_t tap) const {
    return ((image * axes_ + axis) * axis_taps_ + tap) * points_;
  }

  // Each axis multiplies the combinations so far, and is the slowest to vary among them.
  void FindTaps(int64_t image, int64_t first, Taps<T>& taps) const {
    const int64_t points = taps.points = std::min(kChunk, points_ - first);
    taps.count = taps_;
    RunWide([=, this, &taps] {
      std::fill_n(taps.pixel[0], kChunk, 0);
      std::fill_n(taps.weight[0], kChunk, T{1});
      for (int64_t axis = 0, done = 1; axis < axes_; ++axis, done *= axis_taps_) {
        const auto size = static_cast<int32_t>(shape_[2 + axis]);
        for (int64_t tap = axis_taps_ - 1; tap >= 0; --tap) {
          const T* const weights =
              weights_ ? &weights_[Start(image, axis, tap) + first] : ones_.data();
          const Strides& steps = place_steps_;
          const T* places =
              &places_[image * steps[0] + axis * steps[1] + tap * steps[2] + first * steps[3]];
          T packed[kChunk];
          if (const int64_t step = steps[3]; step != 1) {
            for (int64_t i = 0; i < points; ++i) packed[i] = places[i * step];
            places = packed;
          }
          int32_t own[kChunk];
#pragma omp simd
          for (int64_t i = 0; i < points; ++i) {
            const bool inside = static_cast<int>(places[i] >= 0) &
                                static_cast<int>(places[i] < static_cast<T>(size));
            own[i] = static_cast<int32_t>(inside ? places[i] : -1);
          }
          for (int64_t old = 0; old < done; ++old) {
#pragma omp simd
            for (int64_t i = 0; i < points; ++i) {
              const int32_t before = taps.pixel[old][i], outside = (before | own[i]) >> 31;
              taps.pixel[tap * done + old][i] = (before * size + own[i]) | outside;
              taps.weight[tap * done + old][i] = taps.weight[old][i] * weights[i];
            }
          }
        }
      }
    });
  }

  // An axis's weight gets the slope of each combination that it is in, times the other weights.
  void ShareSlopes(int64_t image, int64_t first, int64_t points, const T (*slopes)[kChunk],
                   T* dweights) const {
    for (int64_t row = 0; row < axes_ * axis_taps_; ++row) {
      std::fill_n(dweights + Start(image, 0, row) + first, points, T{0});
    }
    for (int64_t tap = 0; tap < taps_; ++tap) {
      int64_t starts[kMaxRank];
      for (int64_t axis = 0, rest = tap; axis < axes_; ++axis, rest /= axis_taps_) {
        starts[axis] = Start(image, axis, rest % axis_taps_) + first;
      }
      for (int axis = 0; axis < axes_; ++axis) {
        T share[kChunk];
        std::copy_n(slopes[tap], kChunk, share);
        for (int other = 0; other < axes_; ++other) {
          if (other == axis) continue;
          const T* const weights = &weights_[starts[other]];
#pragma omp simd
          for (int64_t i = 0; i < points; ++i) share[i] *= weights[i];
        }
#pragma omp simd
        for (int64_t i = 0; i < points; ++i) dweights[starts[axis] + i] += share[i];
      }
    }
  }

  // Calls visit(image, first point, taps) for each chunk, on several threads.
  template <typename Visitor>
  void ForEachChunk(const Visitor& visit) const {
    const int64_t grain = kCheapGrain / 2 / (kChunk * taps_ * channels_);
    ParallelFor(shape_[0] * chunks_, grain, [&](int64_t begin, int64_t end) {
      Taps<T> taps;
      for (int64_t chunk = begin; chunk < end; ++chunk) {
        const int64_t image = chunk / chunks_, first = chunk % chunks_ * kChunk;
        FindTaps(image, first, taps);
        visit(image, first, taps);
      }
    });
  }

  Shape shape_;
  int64_t channels_, plane_;
  int axes_;
  int64_t axis_taps_, taps_, points_, chunks_;
  Buffer<const T> x_;
  Strides place_steps_;
  Buffer<const T> places_, weights_;
  std::array<T, kChunk> ones_;
};

}  // namespace

Call BindBlend(const KernelContext& k) {
  const Shape& shape = k.shape("X");
  int64_t taps = 1;
  for (int axis = 2; axis < shape.rank() && taps <= kMostTaps; ++axis) taps *= k.shape("Places")[2];
  Call call;
  if (shape.count() == 0 || k.shape("Places").count() == 0 || taps > kMostTaps ||
      shape.Slice(2, shape.rank()).count() > INT32_MAX / 2) {
    return call;
  }
  VisitDType<kFloats>(k.dtype(), [&]<typename T>() {
    const Blender<T> blender(k, taps);
    if (k.def().forward == nullptr) {
      call = [blender, y = k.Output<T>("Out")] { blender.Forward(y.data()); };
      return;
    }
    call = [blender, dy = k.Input<T>("Out@GRAD"), dx = WantedOutput<T>(k, "X@GRAD"),
            dweights = WantedOutput<T>(k, "Weights@GRAD")] {
      if (dx) blender.InputGradient(dy.data(), dx.data());
      if (dweights) blender.WeightGradient(dy.data(), dweights.data());
    };
  });
  return call;
}

}  // namespace opgrad
