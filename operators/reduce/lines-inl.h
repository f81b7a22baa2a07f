// Vector code over Lines, compiled once for each Highway target. A kernel is written once, for a
// `line` that it can Fold and walk with ForEach, and runs on contiguous and strided lines alike:
//
//   ForEachLine<T>(range, [=](auto& line) OPGRAD_LAMBDA {
//     const auto sum = line.Fold(Adding(), [=](auto at) OPGRAD_LAMBDA { return at.Load(x); });
//     line.ForEach([=](auto at) OPGRAD_LAMBDA { at.Store(hn::Div(at.Load(x), at.Of(sum)), y); });
//   });
//
// Adding and the other ways to fold are in folds-inl.h.

#if defined(OPGRAD_LINES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OPGRAD_LINES_INL_H_
#undef OPGRAD_LINES_INL_H_
#else
#define OPGRAD_LINES_INL_H_
#endif

#include <algorithm>
#include <type_traits>

#include "opgrad/framework/kernel/row_loops-inl.h"
#include "opgrad/operators/reduce/lines.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {

// Highway's Iota fills an array each time, on some targets.
template <typename T>
inline constexpr T kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// Where one vector lies in arrays of the Lines' shape. Its lanes go along one line, or across
// several.
template <typename T, class Lanes, bool kAlongLine>
struct Place {
  using V = row::Vec<T>;

  HWY_INLINE V Load(const T* array) const { return lanes.Load(array + offset); }
  HWY_INLINE void Store(V v, T* array) const { lanes.Store(v, array + offset); }

  // Each lane's share of what its line's Fold, Map or LoadByLine gave.
  HWY_INLINE V Of(V value) const { return value; }
  HWY_INLINE V Of(const T* values) const { return row::Whole<T>{lanes.at}.Load(values); }

  // Each lane's position along its line, and its entry in an array that has one for each.
  HWY_INLINE V Position() const {
    if constexpr (!kAlongLine) return row::Splat<T>(position);
    return hn::Add(row::Splat<T>(lanes.at), row::Whole<T>{0}.Load(kLaneNumbers<T>));
  }
  HWY_INLINE V LoadByPosition(const T* array) const {
    if constexpr (kAlongLine) return lanes.Load(array);
    return row::Splat(array[position]);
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

  static constexpr bool kInRegister = kAlongLine && std::is_same_v<Lanes, row::Rest<T>>;

  Lanes lanes;
  int64_t offset;
  int64_t position = 0;
  V* held = nullptr;
};

// One contiguous line, as whole vectors and a last one that may be short. What belongs to the line
// as a whole, such as a Fold, fills every lane.
template <typename T>
struct Row {
  using V = row::Vec<T>;

  template <int kChains = 4, class Op, class Term>
  HWY_INLINE V Fold(Op op, Term term) {
    V total = last.Pad(term(Last()), Op::kIdentity);
    if (last.at > 0) {
      const auto nth = [&](int64_t i) OPGRAD_LAMBDA { return term(Whole(i * row::kLanes<T>)); };
      total = op(total, row::FoldPairwise<kChains>(row::Splat<T>(Op::kIdentity), op,
                                                   last.at / row::kLanes<T>, nth));
    }
    return op.Across(hn::ScalableTag<T>(), total);
  }

  template <class Visitor>
  HWY_INLINE void ForEach(Visitor visit) {
    for (int64_t at = 0; at < last.at; at += row::kLanes<T>) visit(Whole(at));
    visit(Last());
  }

  // A function of what belongs to the line as a whole.
  template <class Function, class... Value>
  HWY_INLINE V Map(Function function, Value... values) {
    return function(values...);
  }

  // For arrays that have an entry for each line of the range.
  HWY_INLINE V LoadByLine(const T* array) { return row::Splat(array[line]); }
  HWY_INLINE void StoreByLine(V v, T* array) { array[line] = hn::GetLane(v); }

  HWY_INLINE Place<T, row::Whole<T>, true> Whole(int64_t at) { return {{at}, start}; }
  HWY_INLINE Place<T, row::Rest<T>, true> Last() { return {last, start, 0, held}; }

  row::Rest<T> last;
  int64_t line, start;
  V* held;
};

// Strided lines side by side, one in each lane. It has the interface of Row.
template <typename T>
struct Band {
  using V = row::Vec<T>;

  template <int kChains = 4, class Op, class Term>
  HWY_INLINE V Fold(Op op, Term term) {
    const auto nth = [&](int64_t i) OPGRAD_LAMBDA { return term(At(i)); };
    return row::FoldPairwise<kChains>(row::Splat<T>(Op::kIdentity), op, length, nth);
  }

  template <class Visitor>
  HWY_INLINE void ForEach(Visitor visit) {
    for (int64_t i = 0; i < length; ++i) visit(At(i));
  }

  template <class Function, class... Value>
  HWY_INLINE V Map(Function function, Value... values) {
    return function(values...);
  }

  HWY_INLINE V LoadByLine(const T* array) { return lanes.Load(array + line); }
  HWY_INLINE void StoreByLine(V v, T* array) { lanes.Store(v, array + line); }

  HWY_INLINE Place<T, row::Rest<T>, false> At(int64_t i) { return {lanes, start + i * stride, i}; }

  row::Rest<T> lanes;
  int64_t length, stride, line, start;
};

// A Band of many vectors. Walking one vector down a wide matrix would use a single cache line of
// each page. So a few rows are swept from left to right together, and what belongs to the lines
// lies in arrays that stay in the cache.
template <typename T>
class WideBand {
 public:
  static constexpr int64_t kSweep = 8;
  static constexpr int64_t kWidest = 4096 / sizeof(T);

  WideBand(const LineRange& range, const BandWalk& band)
      : length_(range.length),
        line_(band.line - range.begin),
        rows_{band.start, range.lines.inner, band.width} {}

  template <int kChains = 4, class Op, class Term>
  HWY_INLINE const T* Fold(Op op, Term term) {
    T* const totals = values_[used_++];
    FoldRows(op, term, rows_, 0, length_, totals);
    return totals;
  }

  template <class Visitor>
  HWY_INLINE void ForEach(Visitor visit) {
    const Rows rows = rows_;
    for (int64_t i = 0, length = length_; i < length; ++i) {
      row::ForEach<T>(0, rows.width, [&](auto lanes) OPGRAD_LAMBDA { visit(rows.At(lanes, i)); });
    }
  }

  template <class Function, class... Value>
  HWY_INLINE const T* Map(Function function, Value... values) {
    T* const results = values_[used_++];
    for (row::Whole<T> at{0}; at.at < rows_.width; at.at += row::kLanes<T>) {
      at.Store(function(at.Load(values)...), results);
    }
    return results;
  }

  HWY_INLINE const T* LoadByLine(const T* array) {
    T* const values = values_[used_++];
    row::ForEach<T>(0, rows_.width, [&](auto lanes) OPGRAD_LAMBDA {
      row::Whole<T>{lanes.at}.Store(lanes.Load(array + line_), values);
    });
    return values;
  }
  HWY_INLINE void StoreByLine(const T* values, T* array) {
    std::copy_n(values, rows_.width, array + line_);
  }

 private:
  // Of the calls of Fold, Map and LoadByLine that a kernel makes.
  static constexpr int kMostValues = 6;

  struct Rows {
    template <class Lanes>
    HWY_INLINE Place<T, Lanes, false> At(Lanes lanes, int64_t i) const {
      return {lanes, start + i * stride, i};
    }

    int64_t start, stride, width;
  };

  template <class Op, class Term>
  static HWY_NOINLINE void FoldRows(Op op, Term term, Rows rows, int64_t first, int64_t end,
                                    T* totals) {
    if (end - first > 16 * kSweep) {
      const int64_t middle = first + (end - first) / (2 * kSweep) * kSweep;
      HWY_ALIGN T rest[kWidest];
      FoldRows(op, term, rows, first, middle, totals);
      FoldRows(op, term, rows, middle, end, rest);
      for (row::Whole<T> at{0}; at.at < rows.width; at.at += row::kLanes<T>) {
        at.Store(op(at.Load(totals), at.Load(rest)), totals);
      }
      return;
    }
    for (int64_t top = first; top < end; top += kSweep) {
      const int64_t bottom = std::min(top + kSweep, end);
      row::ForEach<T>(0, rows.width, [&](auto lanes) OPGRAD_LAMBDA {
        row::Vec<T> total = term(rows.At(lanes, top));
        for (int64_t i = top + 1; i < bottom; ++i) total = op(total, term(rows.At(lanes, i)));
        const row::Whole<T> at{lanes.at};
        at.Store(top == first ? total : op(at.Load(totals), total), totals);
      });
    }
  }

  int64_t length_, line_;
  Rows rows_;
  int used_ = 0;
  HWY_ALIGN T values_[kMostValues][kWidest];
};

template <typename T, class Kernel>
HWY_NOINLINE void ForEachWideBand(LineRange range, Kernel kernel) {
  for (BandWalk band(range, WideBand<T>::kWidest); band.Next();) {
    WideBand<T> lines(range, band);
    kernel(lines);
  }
}

// Calls `kernel` with Rows or Bands that cover the range, whose lines must not be empty.
template <typename T, class Kernel>
HWY_INLINE void ForEachLine(LineRange range, Kernel kernel) {
  constexpr int64_t kLanes = row::kLanes<T>;
  if (range.lines.inner == 1) {
    const int64_t whole = (range.length - 1) / kLanes * kLanes;
    for (int64_t line = range.begin; line < range.end; ++line) {
      row::Vec<T> held = row::Splat<T>(0);
      Row<T> one{
          {whole, range.length - whole}, line - range.begin, line * range.lines.length, &held};
      kernel(one);
    }
  } else if (range.lines.inner > 2 * kLanes && range.length > WideBand<T>::kSweep) {
    ForEachWideBand<T>(range, kernel);
  } else {
    for (BandWalk band(range, kLanes); band.Next();) {
      Band<T> lines{
          {0, band.width}, range.length, range.lines.inner, band.line - range.begin, band.start};
      kernel(lines);
    }
  }
}

}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // OPGRAD_LINES_INL_H_
