// Only dnnl_sgemm is used, which is the same in oneDNN 2 and 3.

#include <oneapi/dnnl/dnnl.h>

#include <utility>

#include "opgrad/framework/core/instruction_set.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/kernel/product/kernel.h"

namespace opgrad::product {
namespace {

bool TrySgemm(const Task<float>& task) {
  const auto order = [](Matrix<const float> x) { return x.column_stride == 1 ? 'N' : 'T'; };
  const auto stride = [](Matrix<const float> x) {
    return x.column_stride == 1 ? x.row_stride : x.column_stride;
  };
  return dnnl_sgemm(order(task.a), order(task.b), task.m, task.n, task.k, task.alpha, task.a.data,
                    stride(task.a), task.b.data, stride(task.b), task.accumulate ? 1 : 0,
                    task.c.data, task.c.row_stride) == dnnl_success;
}

class OneDnnKernel final : public Kernel<float> {
 public:
  OneDnnKernel(const ProductSpec& spec, KernelPtr<float> fallback)
      : fallback_(std::move(fallback)),
        columns_(EvenBlock(spec.n, kBlockSide, kColumnStep)),
        rows_(EvenBlock(spec.m, kBlockSide * kBlockSide / columns_)) {
    LimitOneDnnInstructionSet();
  }

  int64_t scratch_size() const override { return fallback_->scratch_size(); }

  void Run(const Task<float>& task, float* scratch, ProductEpilogue epilogue) const override {
    const ThreadLimit this_thread_only(ThreadCount() > 1 ? 1 : 0);
    ForEachRange(task.m, rows_, [&](Range rows) {
      ForEachRange(task.n, columns_, [&](Range columns) {
        const Task<float> block = task.Block(rows, columns);
        // BLAS skips A and B when alpha is 0, which would lose their NaNs.
        if (task.alpha == 0 || !TrySgemm(block)) fallback_->Run(block, scratch, {});
        Finish(epilogue, rows, columns);
      });
    });
  }

 private:
  // oneDNN packs both operands anew for each block, so blocks are as large as a second-level cache.
  static constexpr int64_t kBlockSide = 512;
  static constexpr int64_t kColumnStep = 16;

  KernelPtr<float> fallback_;
  int64_t columns_, rows_;
};

}  // namespace

KernelPtr<float> MakeOneDnnKernel(const ProductSpec& spec, KernelPtr<float> fallback) {
  return std::make_unique<OneDnnKernel>(spec, std::move(fallback));
}

}  // namespace opgrad::product
