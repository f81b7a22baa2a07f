#include "opgrad/operators/reduce/fold_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/operators/reduce/fold_loops.cc"
#include <hwy/foreach_target.h>

#include "opgrad/operators/reduce/lines-inl.h"

HWY_BEFORE_NAMESPACE();
namespace opgrad::HWY_NAMESPACE {
namespace {

template <class Op, typename T>
class Folder {
 public:
  static void Run(const LineRange& range, const void* from, void* to) {
    const T* x = static_cast<const T*>(from);
    T* out = static_cast<T*>(to);
    if (range.lines.inner <= kLanes || range.length <= kSweep) {
      return ForEachLine(D(), range, [=](auto line) OPGRAD_LAMBDA {
        line.StoreByLine(line.Fold(Op(), [=](auto at) OPGRAD_LAMBDA { return at.Load(x); }), out);
      });
    }
    for (BandWalk band(range, kWidest); band.Next();) {
      HWY_ALIGN T totals[kWidest];
      FoldWideBand(x + band.start, range.length, range.lines.inner, band.width, totals);
      std::copy_n(totals, band.width, out + (band.line - range.begin));
    }
  }

 private:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr int64_t kLanes = hn::MaxLanes(D());

  // Walking one vector down a wide matrix would use a single cache line of each page. So a few rows
  // are swept from left to right together, a page at a time, into totals that stay in the cache.
  static constexpr int64_t kSweep = 8;
  static constexpr int64_t kWidest = 4096 / sizeof(T);

  template <int kRows, class Lanes>
  static HWY_INLINE V FoldRows(Lanes lanes, const T* x, int64_t stride) {
    if constexpr (kRows == 1) {
      return lanes.Load(x);
    } else {
      return Op()(D(), FoldRows<kRows / 2>(lanes, x, stride),
                  FoldRows<kRows / 2>(lanes, x + kRows / 2 * stride, stride));
    }
  }

  template <int kRows>
  static HWY_INLINE void Sweep(const T* x, int64_t stride, int64_t width, T* totals) {
    const auto fold = [=](auto lanes, int64_t i) OPGRAD_LAMBDA {
      const V rows = FoldRows<kRows>(lanes, x + i, stride);
      hn::Store(Op()(D(), hn::Load(D(), totals + i), rows), D(), totals + i);
    };
    int64_t i = 0;
    for (; i + kLanes <= width; i += kLanes) fold(AllLanes<D>(), i);
    if (i < width) fold(FirstLanes<D>(width - i), i);
  }

  static HWY_NOINLINE void FoldWideBand(const T* x, int64_t rows, int64_t stride, int64_t width,
                                        T* totals) {
    if (rows > 16 * kSweep) {
      const int64_t half = rows / (2 * kSweep) * kSweep;
      HWY_ALIGN T rest[kWidest];
      FoldWideBand(x, half, stride, width, totals);
      FoldWideBand(x + half * stride, rows - half, stride, width, rest);
      return Sweep<1>(rest, 0, width, totals);
    }
    for (int64_t i = 0; i < width; i += kLanes) hn::Store(Op().Identity(D()), D(), totals + i);
    int64_t row = 0;
    for (; row + kSweep <= rows; row += kSweep)
      Sweep<kSweep>(x + row * stride, stride, width, totals);
    for (; row < rows; ++row) Sweep<1>(x + row * stride, stride, width, totals);
  }
};

template <typename T>
FoldLoop TypedFoldLoop(Fold fold) {
  if (fold == Fold::kSum) return &Folder<Adding, T>::Run;
  if (fold == Fold::kProd) return &Folder<Multiplying, T>::Run;
  return fold == Fold::kMax ? &Folder<Choosing<true>, T>::Run : &Folder<Choosing<false>, T>::Run;
}

FoldLoop FindFoldLoop(Fold fold, DType dtype) {
  if (!IsFloat(dtype)) FailOnDType(dtype, kFloats);
  return dtype == DType::kFloat32 ? TypedFoldLoop<float>(fold) : TypedFoldLoop<double>(fold);
}

}  // namespace
}  // namespace opgrad::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad {

HWY_EXPORT(FindFoldLoop);

FoldLoop VectorFoldLoop(Fold fold, DType dtype) {
  return OPGRAD_DISPATCH(FindFoldLoop)(fold, dtype);
}

}  // namespace opgrad
#endif
