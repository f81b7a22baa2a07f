#include "opgrad/framework/kernel/dispatch.h"
#include "opgrad/framework/kernel/product/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "opgrad/framework/kernel/product/dot.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace opgrad::product::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Writes kRows elements of a column of C, from `row` down. `x` is that column of B, packed.
template <int kRows, typename T>
HWY_INLINE void DotRows(const Task<T>& task, const T* x, int64_t row, int64_t column) {
  constexpr hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int kChains = kRows == 1 ? 4 : 2;  // Enough to hide the latency of a multiply-add.
  const Matrix<const T> a = {&task.a(row, 0), task.a.row_stride, 1};
  hn::Vec<decltype(d)> sums[kChains][kRows];
#pragma GCC unroll 8
  for (int i = 0; i < kChains * kRows; ++i) sums[i / kRows][i % kRows] = hn::Zero(d);

  int64_t p = 0;
  for (; p + kChains * kLanes <= task.k; p += kChains * kLanes) {
#pragma GCC unroll 8
    for (int i = 0; i < kChains * kRows; ++i) {
      const int64_t at = p + i / kRows * kLanes;
      auto& sum = sums[i / kRows][i % kRows];
      sum = hn::MulAdd(hn::LoadU(d, &a(i % kRows, at)), hn::LoadU(d, x + at), sum);
    }
  }

#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) {
    auto lanes = sums[0][i];
#pragma GCC unroll 4
    for (int chain = 1; chain < kChains; ++chain) lanes = hn::Add(lanes, sums[chain][i]);
    int64_t at = p;
    for (; at + kLanes <= task.k; at += kLanes) {
      lanes = hn::MulAdd(hn::LoadU(d, &a(i, at)), hn::LoadU(d, x + at), lanes);
    }
    T sum = hn::GetLane(hn::SumOfLanes(d, lanes));
    for (; at < task.k; ++at) sum += a(i, at) * x[at];
    T& out = task.c(row + i, column);
    out = task.accumulate ? out + task.alpha * sum : task.alpha * sum;
  }
}

template <typename T>
class DotKernel final : public Kernel<T> {
 public:
  explicit DotKernel(const ProductSpec& spec)
      : scratch_size_(spec.b.row_stride == 1 ? 0 : spec.k * spec.n) {}

  int64_t scratch_size() const override { return scratch_size_; }

  void Run(const Task<T>& task, T* scratch, ProductEpilogue epilogue) const override {
    const Matrix<const T> b = task.b.row_stride == 1 ? task.b : PackColumns(task, scratch);
    for (int64_t begin = 0; begin < task.m; begin += kBlockRows) {
      const int64_t end = std::min(begin + kBlockRows, task.m);
      // All columns of B visit a few rows of A, so that A comes from memory once.
      int64_t i = begin;
      for (; i + kRows <= end; i += kRows) {
        for (int64_t j = 0; j < task.n; ++j) DotRows<kRows>(task, &b(0, j), i, j);
      }
      for (; i < end; ++i) {
        for (int64_t j = 0; j < task.n; ++j) DotRows<1>(task, &b(0, j), i, j);
      }
      Finish(epilogue, {begin, end}, {0, task.n});
    }
  }

 private:
  static constexpr int kRows = 4;
  static constexpr int64_t kBlockRows = 4096;

  static Matrix<const T> PackColumns(const Task<T>& task, T* packed) {
    for (int64_t j = 0; j < task.n; ++j) {
      for (int64_t p = 0; p < task.k; ++p) packed[j * task.k + p] = task.b(p, j);
    }
    return {packed, 1, task.k};
  }

  int64_t scratch_size_;
};

KernelPtr<float> MakeFloatDots(const ProductSpec& spec) {
  return std::make_unique<DotKernel<float>>(spec);
}

KernelPtr<double> MakeDoubleDots(const ProductSpec& spec) {
  return std::make_unique<DotKernel<double>>(spec);
}

}  // namespace
}  // namespace opgrad::product::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opgrad::product {

HWY_EXPORT(MakeFloatDots);
HWY_EXPORT(MakeDoubleDots);

template <>
KernelPtr<float> MakeDotKernel(const ProductSpec& spec) {
  return OPGRAD_DISPATCH(MakeFloatDots)(spec);
}

template <>
KernelPtr<double> MakeDotKernel(const ProductSpec& spec) {
  return OPGRAD_DISPATCH(MakeDoubleDots)(spec);
}

}  // namespace opgrad::product
#endif
