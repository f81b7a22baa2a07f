// Vector code over Lines, compiled once for each Highway target. A kernel is written once, for a
// `line` that it can Fold and walk with ForEach, and runs on contiguous and strided lines alike:
//
//   ForEachLine(d, range, [=](auto line) OPGRAD_LAMBDA {
//     const auto sum = line.Fold(Adding(), [=](auto at) OPGRAD_LAMBDA { return at.Load(x); });
//     line.ForEach([=](auto at) OPGRAD_LAMBDA { at.Store(hn::Div(at.Load(x), sum), y); });
//   });

#if defined(OPGRAD_LINES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_LINES_INL_H_
#undef OPGRAD_LINES_INL_H_
#else
#define OPGRAD_LINES_INL_H_
#endif

#include <limits>

#include "opgrad/framework/kernel/vector_math-inl.h"
#include "opgrad/operators/reduce/lines.h"

// A lambda is compiled for the target only if it says so.
#define OPGRAD_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {

// Ways to fold. Across gives every lane the fold of all of them.

struct Adding {
  template <class D>
  HWY_INLINE hn::Vec<D> Identity(D d) const {
    return hn::Zero(d);
  }
  template <class D, class V>
  HWY_INLINE V operator()(D, V a, V b) const {
    return hn::Add(a, b);
  }
  template <class D, class V>
  HWY_INLINE V Across(D d, V v) const {
    return hn::SumOfLanes(d, v);
  }
};

struct Multiplying {
  template <class D>
  HWY_INLINE hn::Vec<D> Identity(D d) const {
    return hn::Set(d, 1);
  }
  template <class D, class V>
  HWY_INLINE V operator()(D, V a, V b) const {
    return hn::Mul(a, b);
  }
  template <class D, class V>
  HWY_INLINE V Across(D d, V v) const {
    hn::TFromD<D> lanes[hn::MaxLanes(D())];
    hn::StoreU(v, d, lanes);
    for (size_t half = std::size(lanes) / 2; half > 0; half /= 2) {
      for (size_t i = 0; i < half; ++i) lanes[i] *= lanes[i + half];
    }
    return hn::Set(d, lanes[0]);
  }
};

// Without kKeepNan it is cheaper, and a NaN may or may not show in the result.
template <bool kLargest, bool kKeepNan = true>
struct Choosing {
  template <class D>
  HWY_INLINE hn::Vec<D> Identity(D d) const {
    return hn::Set(d, (kLargest ? -1 : 1) * std::numeric_limits<hn::TFromD<D>>::infinity());
  }
  template <class D, class V>
  HWY_INLINE V operator()(D d, V a, V b) const {
    if constexpr (kKeepNan) return kLargest ? Maximum(d, a, b) : Minimum(d, a, b);
    return kLargest ? hn::Max(a, b) : hn::Min(a, b);
  }
  template <class D, class V>
  HWY_INLINE V Across(D d, V v) const {
    if (kKeepNan && HWY_UNLIKELY(!hn::AllFalse(d, hn::IsNaN(v)))) return hn::NaN(d);
    return kLargest ? hn::MaxOfLanes(d, v) : hn::MinOfLanes(d, v);
  }
};

// Folds term(0), ..., term(count - 1) as a tree, so that rounding errors grow with log(count).
// kChains independent chains hide the latency of folding cheap terms.
template <int kChains, class D, class Op, class Term>
HWY_INLINE hn::Vec<D> FoldPairwise(D d, Op op, int64_t count, Term term) {
  using V = hn::Vec<D>;
  constexpr int64_t kBlock = 16 * kChains;
  V pending[64];  // One for each set bit in the number of finished blocks.
  int depth = 0;
  for (int64_t i = 0, block = 0;; ++block) {
    const int64_t end = std::min(i + kBlock, count);
    V total = op.Identity(d);
    if constexpr (kChains > 1) {
      static_assert(kChains == 4);
      if (i + kChains <= end) {
        V a = term(i), b = term(i + 1), c = term(i + 2);
        total = term(i + 3);
        for (i += kChains; i + kChains <= end; i += kChains) {
          a = op(d, a, term(i));
          b = op(d, b, term(i + 1));
          c = op(d, c, term(i + 2));
          total = op(d, total, term(i + 3));
        }
        total = op(d, op(d, a, b), op(d, c, total));
      }
    }
    for (; i < end; ++i) total = op(d, total, term(i));
    if (end == count) {
      while (depth > 0) total = op(d, pending[--depth], total);
      return total;
    }
    for (int64_t carry = block; carry % 2 == 1; carry /= 2) total = op(d, pending[--depth], total);
    pending[depth++] = total;
  }
}

// The first `count` lanes of a vector. Memory beyond them is never touched, and loads as zeros.
template <class D>
class FirstLanes {
 public:
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  HWY_INLINE explicit FirstLanes(int64_t count) : mask_(hn::FirstN(D(), count)), count_(count) {}

  HWY_INLINE V Load(const T* from) const {
    if constexpr (kHasMasks) return hn::MaskedLoad(mask_, D(), from);
    if (count_ == kLanes) return hn::LoadU(D(), from);
    T lanes[kLanes] = {};
    std::copy_n(from, count_, lanes);
    return hn::LoadU(D(), lanes);
  }

  HWY_INLINE void Store(V v, T* to) const {
    if constexpr (HWY_TARGET == HWY_AVX3) return hn::BlendedStore(v, mask_, D(), to);
    if (count_ == kLanes) return hn::StoreU(v, D(), to);
    T lanes[kLanes];
    hn::StoreU(v, D(), lanes);
    std::copy_n(lanes, count_, to);
  }

  HWY_INLINE V Select(V these, V others) const { return hn::IfThenElse(mask_, these, others); }

 private:
  static constexpr bool kHasMasks = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  hn::Mask<D> mask_;
  int64_t count_;
};

template <class D>
struct AllLanes {
  HWY_INLINE hn::Vec<D> Load(const hn::TFromD<D>* from) const { return hn::LoadU(D(), from); }
  HWY_INLINE void Store(hn::Vec<D> v, hn::TFromD<D>* to) const { hn::StoreU(v, D(), to); }
};

// Where one vector lies in arrays of the Lines' shape.
template <class D, class Lanes, bool kAlongLine>
struct Place {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  HWY_INLINE V Load(const T* array) const { return lanes.Load(array + offset); }
  HWY_INLINE void Store(V v, T* array) const { lanes.Store(v, array + offset); }

  // From an array that has one entry for each position along a line.
  HWY_INLINE V LoadByPosition(const T* array) const {
    if constexpr (kAlongLine) return lanes.Load(array + position);
    return hn::Set(D(), array[position]);
  }

  // Keeps a value for a later pass over the same line, in `array` or in a register: a load stalls
  // on a masked store just before it.
  HWY_INLINE void Stash(V v, T* array) const {
    if constexpr (kInRegister) {
      *held = v;
    } else {
      Store(v, array);
    }
  }
  HWY_INLINE V Stashed(const T* array) const {
    if constexpr (kInRegister) return *held;
    return Load(array);
  }

  static constexpr bool kInRegister = kAlongLine && std::is_same_v<Lanes, FirstLanes<D>>;

  Lanes lanes;
  int64_t offset;
  int64_t position;
  V* held = nullptr;
};

// One contiguous line, as whole vectors and a last one that may be short. What belongs to the line
// as a whole, such as a Fold, fills every lane.
template <class D>
struct Row {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  template <int kChains = 4, class Op, class Term>
  HWY_INLINE V Fold(Op op, Term term) {
    V total = last_lanes.Select(term(Last()), op.Identity(D()));
    if (whole > 0) {
      const auto nth = [&](int64_t i) OPGRAD_LAMBDA { return term(Whole(i)); };
      total = op(D(), total, FoldPairwise<kChains>(D(), op, whole, nth));
    }
    return op.Across(D(), total);
  }

  template <class Visitor>
  HWY_INLINE void ForEach(Visitor visit) {
    for (int64_t i = 0; i < whole; ++i) visit(Whole(i));
    visit(Last());
  }

  // For arrays that have an entry for each line of the range.
  HWY_INLINE V LoadByLine(const T* array) const { return hn::Set(D(), array[line]); }
  HWY_INLINE void StoreByLine(V v, T* array) const { array[line] = hn::GetLane(v); }

  HWY_INLINE Place<D, AllLanes<D>, true> Whole(int64_t i) const {
    return {{}, start + i * kLanes, i * kLanes};
  }
  HWY_INLINE Place<D, FirstLanes<D>, true> Last() const {
    return {last_lanes, start + whole * kLanes, whole * kLanes, held};
  }

  FirstLanes<D> last_lanes;
  int64_t whole, line, start;
  V* held;
};

// Strided lines side by side, one in each lane. It has the interface of Row.
template <class D>
struct Band {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;

  template <int kChains = 4, class Op, class Term>
  HWY_INLINE V Fold(Op op, Term term) {
    const auto nth = [&](int64_t i) OPGRAD_LAMBDA { return term(At(i)); };
    return FoldPairwise<kChains>(D(), op, length, nth);
  }

  template <class Visitor>
  HWY_INLINE void ForEach(Visitor visit) {
    for (int64_t i = 0; i < length; ++i) visit(At(i));
  }

  HWY_INLINE V LoadByLine(const T* array) const { return lanes.Load(array + line); }
  HWY_INLINE void StoreByLine(V v, T* array) const { lanes.Store(v, array + line); }

  HWY_INLINE Place<D, FirstLanes<D>, false> At(int64_t i) const {
    return {lanes, start + i * stride, i};
  }

  FirstLanes<D> lanes;
  int64_t length, stride, line, start;
};

// Calls `kernel` with Rows or Bands that cover the range, whose lines must not be empty.
template <class D, class Kernel>
HWY_INLINE void ForEachLine(D d, LineRange range, Kernel kernel) {
  constexpr int64_t kLanes = hn::MaxLanes(D());
  if (range.lines.inner == 1) {
    const int64_t whole = (range.length - 1) / kLanes;
    const FirstLanes<D> last(range.length - whole * kLanes);
    for (int64_t line = range.begin; line < range.end; ++line) {
      hn::Vec<D> held = hn::Zero(d);
      kernel(Row<D>{last, whole, line - range.begin, line * range.lines.length, &held});
    }
    return;
  }
  for (BandWalk band(range, kLanes); band.Next();) {
    kernel(Band<D>{FirstLanes<D>(band.width), range.length, range.lines.inner,
                   band.line - range.begin, band.start});
  }
}

}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_LINES_INL_H_
