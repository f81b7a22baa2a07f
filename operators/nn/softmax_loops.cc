#include "opgrad/operators/nn/softmax_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/nn/softmax_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/operators/reduce/folds-inl.h"
#include "opgrad/operators/reduce/lines-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <typename T>
struct Loops {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;

  // A NaN that this drops still reaches the sum of exponentials.
  template <class Line>
  static HWY_INLINE auto Largest(Line& line, const T* x) {
    return line.Fold(Choosing<true, false>(), [=](auto at) OPGRAD_LAMBDA { return at.Load(x); });
  }

  template <class Line, class Value>
  static HWY_INLINE auto SumOfExps(Line& line, const T* x, Value largest) {
    return line.template Fold<1>(Adding(), [=](auto at) OPGRAD_LAMBDA {
      return BoundedExp(D(), hn::Sub(at.Load(x), at.Of(largest)));
    });
  }

  // Stashes exp(x - largest) in y, and returns its sum.
  template <class Line>
  static HWY_INLINE auto StashExps(Line& line, const T* x, T* y) {
    const auto largest = Largest(line, x);
    return line.template Fold<1>(Adding(), [=](auto at) OPGRAD_LAMBDA {
      const V exp = BoundedExp(D(), hn::Sub(at.Load(x), at.Of(largest)));
      at.Stash(exp, y);
      return exp;
    });
  }

  template <class At>
  static HWY_INLINE V Weighted(At at, const T* weight, V v) {
    return weight == nullptr ? v : hn::Mul(at.LoadByPosition(weight), v);
  }

  static void Softmax(const LineRange& range, const T* x, T* y) {
    ForEachLine<T>(range, [=](auto& line) OPGRAD_LAMBDA {
      const auto scale = line.Map([](V sum) OPGRAD_LAMBDA { return hn::Div(hn::Set(D(), 1), sum); },
                                  StashExps(line, x, y));
      line.ForEach([=](auto at)
                       OPGRAD_LAMBDA { at.Store(hn::Mul(at.Stashed(y), at.Of(scale)), y); });
    });
  }

  static void LogSoftmax(const LineRange& range, const T* x, T* y) {
    ForEachLine<T>(range, [=](auto& line) OPGRAD_LAMBDA {
      // Adding these two first would round the small one away.
      const auto largest = Largest(line, x);
      const auto log_sum =
          line.Map([](V sum) OPGRAD_LAMBDA { return Log(D(), sum); }, SumOfExps(line, x, largest));
      line.ForEach([=](auto at) OPGRAD_LAMBDA {
        at.Store(hn::Sub(hn::Sub(at.Load(x), at.Of(largest)), at.Of(log_sum)), y);
      });
    });
  }

  static void SoftmaxGrad(const LineRange& range, const T* y, const T* dy, T* dx) {
    ForEachLine<T>(range, [=](auto& line) OPGRAD_LAMBDA {
      const auto mean = line.template Fold<1>(
          Adding(), [=](auto at) OPGRAD_LAMBDA { return hn::Mul(at.Load(y), at.Load(dy)); });
      line.ForEach([=](auto at) OPGRAD_LAMBDA {
        at.Store(hn::Mul(at.Load(y), hn::Sub(at.Load(dy), at.Of(mean))), dx);
      });
    });
  }

  static void LogSoftmaxGrad(const LineRange& range, const T* y, const T* dy, T* dx) {
    ForEachLine<T>(range, [=](auto& line) OPGRAD_LAMBDA {
      const auto sum =
          line.template Fold<1>(Adding(), [=](auto at) OPGRAD_LAMBDA { return at.Load(dy); });
      line.ForEach([=](auto at) OPGRAD_LAMBDA {
        at.Store(hn::NegMulAdd(Exp(D(), at.Load(y)), at.Of(sum), at.Load(dy)), dx);
      });
    });
  }

  static void Normalizers(const LineRange& range, const T* x, const T* weight, T* largests,
                          T* log_sums, T* spreads) {
    ForEachLine<T>(range, [=](auto& line) OPGRAD_LAMBDA {
      const auto largest = Largest(line, x);
      line.StoreByLine(largest, largests);
      line.StoreByLine(SumOfExps(line, x, largest), log_sums);
      if (spreads == nullptr) return;
      const auto spread = line.template Fold<1>(Adding(), [=](auto at) OPGRAD_LAMBDA {
        return Weighted(at, weight, hn::Sub(at.Of(largest), at.Load(x)));
      });
      line.StoreByLine(spread, spreads);
    });
    // One logarithm serves a vector of lines.
    row::ForEach<T>(0, range.end - range.begin, [=](auto at) OPGRAD_LAMBDA {
      at.Store(Log(D(), at.Pad(at.Load(log_sums), 1)), log_sums);
    });
  }

  static void AffineSoftmax(const LineRange& range, const T* x, const T* weight, const T* scales,
                            const T* shifts, T* y) {
    ForEachLine<T>(range, [=](auto& line) OPGRAD_LAMBDA {
      const auto sum = StashExps(line, x, y);
      const auto scale = line.Map([](V a, V b) OPGRAD_LAMBDA { return hn::Div(a, b); },
                                  line.LoadByLine(scales), sum);
      const auto shift = line.LoadByLine(shifts);
      line.ForEach([=](auto at) OPGRAD_LAMBDA {
        at.Store(hn::MulSub(at.Stashed(y), at.Of(scale), Weighted(at, weight, at.Of(shift))), y);
      });
    });
  }

  static SoftmaxLoops<T> All() {
    return {Softmax, LogSoftmax, SoftmaxGrad, LogSoftmaxGrad, Normalizers, AffineSoftmax};
  }
};

SoftmaxLoops<float> Float32Loops() { return Loops<float>::All(); }
SoftmaxLoops<double> Float64Loops() { return Loops<double>::All(); }

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(Float32Loops);
HWY_EXPORT(Float64Loops);

template <typename T>
SoftmaxLoops<T> SoftmaxLoops<T>::Get() {
  if constexpr (std::is_same_v<T, float>) {
    return OPGRAD_DISPATCH(Float32Loops)();
  } else {
    return OPGRAD_DISPATCH(Float64Loops)();
  }
}

template struct SoftmaxLoops<float>;
template struct SoftmaxLoops<double>;

}  // namespace opgrad
#endif
