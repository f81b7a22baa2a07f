#include "opgrad/framework/kernel/tile_loops.h"

#include "opgrad/framework/kernel/vector_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/framework/kernel/tile_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/framework/kernel/row_loops-inl.h"
#include "opgrad/framework/kernel/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE::tile {
namespace {

// A function of two vectors, and whether a loop is the one that vector_math.h has for it.
#undef OPGRAD_OPERATION
#define OPGRAD_OPERATION(Name, expression)           \
  struct Name {                                      \
    template <class V>                               \
    static HWY_INLINE auto Of(V a, V b) {            \
      return expression;                             \
    }                                                \
    template <typename T>                            \
    static bool Is(ElementLoop loop) {               \
      return loop == vectorized::Name(DTypeOf<T>()); \
    }                                                \
  };

OPGRAD_OPERATION(Add, hn::Add(a, b))
OPGRAD_OPERATION(Subtract, hn::Sub(a, b))
OPGRAD_OPERATION(Multiply, hn::Mul(a, b))
OPGRAD_OPERATION(Divide, hn::Div(a, b))
OPGRAD_OPERATION(Maximum, opgrad::HWY_NAMESPACE::Maximum(hn::DFromV<V>(), a, b))
OPGRAD_OPERATION(Equal, hn::Eq(a, b))
OPGRAD_OPERATION(Less, hn::Lt(a, b))
OPGRAD_OPERATION(LessEqual, hn::Le(a, b))
OPGRAD_OPERATION(Greater, hn::Gt(a, b))
OPGRAD_OPERATION(GreaterEqual, hn::Ge(a, b))

template <class Operation>
struct Swapped : Operation {
  template <class V>
  static HWY_INLINE V Of(V a, V b) {
    return Operation::Of(b, a);
  }
};

template <class First, class Second>
struct Chain {
  template <class D, class V>
  HWY_INLINE V operator()(D, V a, V b, V c) const {
    return Second::Of(First::Of(a, b), c);
  }
};

template <class Comparison>
struct Choice {
  template <class D, class V>
  HWY_INLINE V operator()(D, V a, V b, V yes, V no) const {
    return hn::IfThenElse(Comparison::Of(a, b), yes, no);
  }
};

template <typename T, class Second, class... First>
ElementLoop ChainOf(ElementLoop first) {
  ElementLoop loop = nullptr;
  ((loop = First::template Is<T>(first)
               ? VectorLoop<Chain<First, Second>, T(T, T, T), kUnrolled>::Run
               : loop),
   ...);
  return loop;
}

template <typename T, class... Comparison>
ElementLoop ChoiceOf(ElementLoop first) {
  ElementLoop loop = nullptr;
  ((loop = Comparison::template Is<T>(first) ? VectorLoop<Choice<Comparison>, T(T, T, T, T), 2>::Run
                                             : loop),
   ...);
  return loop;
}

template <typename T>
ElementLoop JoinedLoopOf(ElementLoop first, ElementLoop second, int slot) {
  const auto chain = [first]<class Second>(Second) {
    return ChainOf<T, Second, Add, Subtract, Multiply>(first);
  };
  if (Add::Is<T>(second)) return chain(Add());
  if (Multiply::Is<T>(second)) return chain(Multiply());
  if (Subtract::Is<T>(second)) return slot == 0 ? chain(Subtract()) : chain(Swapped<Subtract>());
  if (Maximum::Is<T>(second) && slot == 0) return chain(Maximum());
  if (second != vectorized::Select(DTypeOf<T>())) return nullptr;
  return ChoiceOf<T, Equal, Less, LessEqual, Greater, GreaterEqual>(first);
}

ElementLoop Joined(ElementLoop first, ElementLoop second, int slot) {
  const ElementLoop single = JoinedLoopOf<float>(first, second, slot);
  return single != nullptr ? single : JoinedLoopOf<double>(first, second, slot);
}

// Calls visit(begin, end) for each run.
template <class Visitor>
HWY_INLINE void ForEachRun(Runs runs, Visitor visit) {
  for (int64_t begin = 0, end = runs.length - runs.phase; begin < runs.count; end += runs.length) {
    visit(begin, std::min(end, runs.count));
    begin = end;
  }
}

template <typename T, class Operation>
void WithColumn(const void* array, const void* column, void* output, const Runs& runs) {
  const T *const x = static_cast<const T*>(array), *next = static_cast<const T*>(column);
  ForEachRun(runs, [=, &next](int64_t begin, int64_t end) OPGRAD_LAMBDA {
    row::ForEach<T>(begin, end, [=, y = row::Splat(*next++)](auto at) OPGRAD_LAMBDA {
      at.Store(Operation::Of(at.Load(x), y), static_cast<T*>(output));
    });
  });
}

template <typename T>
ColumnLoop ColumnLoopOf(ElementLoop loop, int slot) {
  if (Add::Is<T>(loop)) return WithColumn<T, Add>;
  if (Multiply::Is<T>(loop)) return WithColumn<T, Multiply>;
  if (Subtract::Is<T>(loop)) {
    return slot == 1 ? WithColumn<T, Subtract> : WithColumn<T, Swapped<Subtract>>;
  }
  if (!Divide::Is<T>(loop)) return nullptr;
  return slot == 1 ? WithColumn<T, Divide> : WithColumn<T, Swapped<Divide>>;
}

ColumnLoop Column(ElementLoop loop, int slot) {
  const ColumnLoop single = ColumnLoopOf<float>(loop, slot);
  return single != nullptr ? single : ColumnLoopOf<double>(loop, slot);
}

template <typename T>
void SumRuns(const void* values, const Runs& runs, double* totals, int64_t first, int64_t period) {
  ForEachRun(
      runs, [&, x = static_cast<const T*>(values)](int64_t begin, int64_t end) OPGRAD_LAMBDA {
        constexpr int64_t kLanes = row::kLanes<T>;
        const int64_t rest = (end - begin) & (kLanes - 1);
        auto sums = row::FoldPairwise<4>(
            row::Splat<T>(0), [](auto a, auto b) OPGRAD_LAMBDA { return hn::Add(a, b); },
            (end - begin) / kLanes,
            [=](int64_t i) OPGRAD_LAMBDA { return row::Whole<T>{begin + i * kLanes}.Load(x); });
        if (rest != 0) sums = hn::Add(sums, row::Rest<T>{end - rest, rest}.Load(x));
        totals[first] += hn::GetLane(hn::SumOfLanes(hn::ScalableTag<T>(), sums));
        if (++first == period) first = 0;
      });
}

RunSumLoop RunSum(DType dtype) { return LoopFor(dtype, SumRuns<float>, SumRuns<double>); }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE::tile

namespace opgrad::HWY_NAMESPACE {
namespace {

using tile::Column;
using tile::Joined;
using tile::RunSum;

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(Joined);
HWY_EXPORT(Column);
HWY_EXPORT(RunSum);

ElementLoop JoinedLoop(ElementLoop first, ElementLoop second, int slot) {
  return OPGRAD_DISPATCH(Joined)(first, second, slot);
}

ColumnLoop FindColumnLoop(ElementLoop loop, int slot) {
  return OPGRAD_DISPATCH(Column)(loop, slot);
}

RunSumLoop FindRunSumLoop(DType dtype) { return OPGRAD_DISPATCH(RunSum)(dtype); }

}  // namespace opgrad
#endif
