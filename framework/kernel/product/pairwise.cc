#include <bit>
#include <utility>

#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/kernel/product/kernel.h"
#include "opgrad/framework/kernel/vector_math.h"

namespace opgrad::product {
namespace {

template <typename T>
class PairwiseKernel final : public Kernel<T> {
 public:
  PairwiseKernel(const ProductSpec& spec, int64_t most_terms, KernelPtr<T> leaf)
      : leaf_(std::move(leaf)),
        most_terms_(most_terms),
        rows_(EvenBlock(spec.m, kBlockSide)),
        columns_(std::min(spec.n, EvenBlock(spec.n, kBlockSide, TileShapeFor(spec.dtype).columns))),
        levels_(std::bit_width<uint64_t>((spec.k - 1) / most_terms)) {}

  int64_t scratch_size() const override { return levels_ * block_size() + leaf_->scratch_size(); }

  void Run(const Task<T>& task, T* scratch, ProductEpilogue epilogue) const override {
    ForEachRange(task.m, rows_, [&](Range rows) {
      ForEachRange(task.n, columns_, [&](Range columns) {
        Sum(task.Block(rows, columns), scratch);
        Finish(epilogue, rows, columns);
      });
    });
  }

 private:
  // Each level of the tree holds a block of C, so blocks bound the scratch memory.
  static constexpr int64_t kBlockSide = 512;
  static constexpr int64_t kLine = kAlignment / sizeof(T);

  int64_t block_size() const { return RoundUp(rows_ * columns_, kLine); }

  void Sum(const Task<T>& task, T* scratch) const {
    if (task.k <= most_terms_) return leaf_->Run(task, scratch, {});
    const int64_t half = RoundUp(DivideUp(task.k, 2), kLine);
    Sum(task.Terms({0, half}), scratch);
    Sum(task.Terms({half, task.k}).Into(scratch), scratch + block_size());
    const int64_t rows = task.c.row_stride == task.n ? task.m : 1;  // That lie together.
    for (int64_t i = 0; i < task.m; i += rows) {
      const void* const terms[] = {&task.c(i, 0), scratch + i * task.n};
      add_(terms, &task.c(i, 0), rows * task.n);
    }
  }

  ElementLoop add_ = vectorized::Add(DTypeOf<T>());
  KernelPtr<T> leaf_;
  int64_t most_terms_;
  int64_t rows_, columns_;
  int64_t levels_;
};

}  // namespace

template <typename T>
KernelPtr<T> MakePairwiseKernel(const ProductSpec& spec, int64_t most_terms, KernelPtr<T> leaf) {
  return std::make_unique<PairwiseKernel<T>>(spec, most_terms, std::move(leaf));
}

template KernelPtr<float> MakePairwiseKernel(const ProductSpec&, int64_t, KernelPtr<float>);
template KernelPtr<double> MakePairwiseKernel(const ProductSpec&, int64_t, KernelPtr<double>);

}  // namespace opgrad::product
