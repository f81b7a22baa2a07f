// Vector loops along a row of any length. Compiled once for each Highway target:
//
//   row::ForEach<T>(0, count, [=](auto at) OPGRAD_LAMBDA { at.Store(hn::Neg(at.Load(x)), y); });

#if defined(OPGRAD_ROW_LOOPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_ROW_LOOPS_INL_H_
#undef OPGRAD_ROW_LOOPS_INL_H_
#else
#define OPGRAD_ROW_LOOPS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstdint>

// A lambda is compiled for the target only if it says so.
#define OPGRAD_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

namespace row {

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

// The end of a row, of at most one vector. Memory beyond it is never touched, and loads as zeros.
template <typename T>
struct Rest {
  HWY_INLINE Vec<T> Load(const T* row) const {
    if constexpr (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2) {
      return hn::MaskedLoad(hn::FirstN(kTag, count), kTag, row + at);
    } else {
      if (count == kLanes<T>) return hn::LoadU(kTag, row + at);
      T lanes[kLanes<T>] = {};
      for (int64_t i = 0; i + 1 < kLanes<T>; ++i) lanes[i] = i < count ? row[at + i] : 0;
      return hn::LoadU(kTag, lanes);
    }
  }

  HWY_INLINE void Store(Vec<T> values, T* row) const {
    if constexpr (HWY_TARGET == HWY_AVX3) {
      hn::BlendedStore(values, hn::FirstN(kTag, count), kTag, row + at);
    } else if (count == kLanes<T>) {
      hn::StoreU(values, kTag, row + at);
    } else {
      StoreByHalves(kTag, values, row + at);
    }
  }

  HWY_INLINE Vec<T> Pad(Vec<T> values, T filler) const {
    return hn::IfThenElse(hn::FirstN(kTag, count), values, Splat(filler));
  }

  // AVX2's masked store is slower than this on AMD's processors.
  template <class D>
  HWY_INLINE void StoreByHalves(D, [[maybe_unused]] hn::Vec<D> values,
                                [[maybe_unused]] T* to) const {
    if constexpr (constexpr int64_t kHalf = hn::MaxLanes(D()) / 2; kHalf > 0) {
      constexpr hn::Half<D> half;
      auto next = LowerHalf(half, values);
      if ((count & kHalf) != 0) {
        hn::StoreU(next, half, to);
        next = UpperHalf(half, values);
      }
      StoreByHalves(half, next, to + (count & kHalf));
    }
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

// Combines term(0), ..., term(count - 1) as a tree, so that rounding errors grow with log(count).
// kChains independent chains hide the latency of combining cheap terms.
template <int kChains, class V, class Combine, class Term>
HWY_INLINE V FoldPairwise(V identity, Combine combine, int64_t count, Term term) {
  constexpr int64_t kBlock = 16 * kChains;
  V pending[64];  // One for each set bit in the number of finished blocks.
  int depth = 0;
  for (int64_t i = 0, block = 0;; ++block) {
    const int64_t end = std::min(i + kBlock, count);
    V total = identity;
    if constexpr (kChains > 1) {
      static_assert(kChains == 4);
      if (i + kChains <= end) {
        V a = term(i), b = term(i + 1), c = term(i + 2);
        total = term(i + 3);
        for (i += kChains; i + kChains <= end; i += kChains) {
          a = combine(a, term(i));
          b = combine(b, term(i + 1));
          c = combine(c, term(i + 2));
          total = combine(total, term(i + 3));
        }
        total = combine(combine(a, b), combine(c, total));
      }
    }
    for (; i < end; ++i) total = combine(total, term(i));
    if (end == count) {
      while (depth > 0) total = combine(pending[--depth], total);
      return total;
    }
    for (int64_t carry = block; carry % 2 == 1; carry /= 2) {
      total = combine(pending[--depth], total);
    }
    pending[depth++] = total;
  }
}

// Two sums in one pass. `terms(place)` returns them a vector at a time.
template <typename T>
struct Terms {
  Vec<T> first, second;
};

// The sums over elements [begin, end), added pairwise.
template <typename T, typename End = Rest<T>, typename Body>
HWY_INLINE std::array<T, 2> Sums(int64_t begin, int64_t end, Body terms) {
  constexpr hn::ScalableTag<T> d;
  const auto add = [](Terms<T> a, Terms<T> b) OPGRAD_LAMBDA {
    return Terms<T>{hn::Add(a.first, b.first), hn::Add(a.second, b.second)};
  };
  const int64_t rest = (end - begin) & (kLanes<T> - 1);
  Terms<T> sums = FoldPairwise<1>(
      Terms<T>{hn::Zero(d), hn::Zero(d)}, add, (end - begin) / kLanes<T>,
      [&](int64_t i) OPGRAD_LAMBDA { return terms(Whole<T>{begin + i * kLanes<T>}); });
  if (rest != 0) {
    const End place{end - rest, rest};
    const Terms<T> last = terms(place);
    sums = add(sums, {place.Pad(last.first, 0), place.Pad(last.second, 0)});
  }
  return {hn::GetLane(hn::SumOfLanes(d, sums.first)), hn::GetLane(hn::SumOfLanes(d, sums.second))};
}

// One sum, of the vectors that `term(place)` returns.
template <typename T, typename End = Rest<T>, typename Body>
HWY_INLINE T Sum(int64_t begin, int64_t end, Body term) {
  return Sums<T, End>(begin, end, [term](auto place) OPGRAD_LAMBDA {
    return Terms<T>{term(place), Splat<T>(0)};
  })[0];
}

}  // namespace row
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_ROW_LOOPS_INL_H_
