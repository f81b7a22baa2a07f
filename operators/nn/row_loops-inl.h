// Vector loops along a row of any length. Compiled once for each Highway target.

#if defined(OPGRAD_NN_ROW_LOOPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_NN_ROW_LOOPS_INL_H_
#undef OPGRAD_NN_ROW_LOOPS_INL_H_
#else
#define OPGRAD_NN_ROW_LOOPS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE::row {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Vec = hn::Vec<hn::ScalableTag<T>>;

template <typename T>
inline constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

template <typename T>
HWY_INLINE Vec<T> Splat(T value) {
  return hn::Set(hn::ScalableTag<T>(), value);
}

// The place of one vector in a row. A loop's body takes any of these three as `auto`.
template <typename T>
struct Whole {
  HWY_INLINE Vec<T> Load(const T* row) const { return hn::LoadU(kTag, row + at); }
  HWY_INLINE void Store(Vec<T> values, T* row) const { hn::StoreU(values, kTag, row + at); }

  // `values`, with `filler` in the lanes beyond the row.
  HWY_INLINE Vec<T> Pad(Vec<T> values, T /*filler*/) const { return values; }

  static constexpr hn::ScalableTag<T> kTag{};
  int64_t at;
};

// The end of a row, too short for a vector. No memory beyond it is touched.
template <typename T>
struct Rest {
  HWY_INLINE Vec<T> Load(const T* row) const {
    if constexpr (HWY_TARGET <= HWY_AVX3) {
      return hn::MaskedLoad(hn::FirstN(kTag, count), kTag, row + at);
    } else {
      T lanes[kLanes<T>] = {};
      std::copy_n(row + at, count, lanes);
      return hn::LoadU(kTag, lanes);
    }
  }

  HWY_INLINE void Store(Vec<T> values, T* row) const {
    if constexpr (HWY_TARGET <= HWY_AVX3) {
      hn::BlendedStore(values, hn::FirstN(kTag, count), kTag, row + at);
    } else {
      T lanes[kLanes<T>];
      hn::StoreU(values, kTag, lanes);
      std::copy_n(lanes, count, row + at);
    }
  }

  HWY_INLINE Vec<T> Pad(Vec<T> values, T filler) const {
    return hn::IfThenElse(hn::FirstN(kTag, count), values, Splat(filler));
  }

  static constexpr hn::ScalableTag<T> kTag{};
  int64_t at, count;
};

// The end of a row whose padding, up to a whole vector, may be overwritten.
template <typename T>
struct PaddedRest : Whole<T> {
  HWY_INLINE PaddedRest(int64_t at, int64_t count) : Whole<T>{at}, rest{at, count} {}
  HWY_INLINE Vec<T> Pad(Vec<T> values, T filler) const { return rest.Pad(values, filler); }

  Rest<T> rest;
};

// Calls body(place) for each vector of elements [begin, end).
template <typename T, typename End = Rest<T>, typename Body>
HWY_INLINE void ForEach(int64_t begin, int64_t end, const Body& body) {
  for (; begin + kLanes<T> <= end; begin += kLanes<T>) body(Whole<T>{begin});
  const int64_t rest = (end - begin) & (kLanes<T> - 1);
  if (rest != 0) body(End{begin, rest});
}

// Two sums in one pass. `terms(place)` returns them a vector at a time.
template <typename T>
struct Terms {
  Vec<T> first, second;
};

// The sums over elements [begin, end), added pairwise.
template <typename T, typename End = Rest<T>, typename Body>
HWY_FLATTEN std::array<T, 2> Sums(int64_t begin, int64_t end, Body terms) {
  if (end - begin > 64 * kLanes<T>) {
    const int64_t middle = begin + (end - begin) / (2 * kLanes<T>)*kLanes<T>;
    const auto left = Sums<T, End>(begin, middle, terms), right = Sums<T, End>(middle, end, terms);
    return {left[0] + right[0], left[1] + right[1]};
  }
  constexpr hn::ScalableTag<T> d;
  Vec<T> first = hn::Zero(d), second = hn::Zero(d);
  ForEach<T, End>(begin, end, [&](auto place) HWY_ATTR {
    const Terms<T> next = terms(place);
    first = hn::Add(first, place.Pad(next.first, 0));
    second = hn::Add(second, place.Pad(next.second, 0));
  });
  return {hn::GetLane(hn::SumOfLanes(d, first)), hn::GetLane(hn::SumOfLanes(d, second))};
}

// One sum, of the vectors that `term(place)` returns.
template <typename T, typename End = Rest<T>, typename Body>
HWY_INLINE T Sum(int64_t begin, int64_t end, Body term) {
  return Sums<T, End>(
      begin, end, [term](auto place) HWY_ATTR { return Terms<T>{term(place), Splat<T>(0)}; })[0];
}

}  // namespace opgrad::HWY_NAMESPACE::row
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_NN_ROW_LOOPS_INL_H_
