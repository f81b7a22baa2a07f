// Which kernel runs which product.

#include "opgrad/framework/kernel/product/kernel.h"

#include <hwy/detect_compiler_arch.h>

#include <algorithm>
#include <type_traits>
#include <utility>

#include "opgrad/framework/core/instruction_set.h"

namespace opgrad::product {
namespace {

// The most terms that one call of a kernel sums. Kernels spread them over blocks or over lanes, so
// that no chain of additions is longer than a few hundred.
int64_t MostTerms(const TileShape& tile) { return std::min<int64_t>(4096, 512 * tile.lanes); }

// Runs C' = B' A', so that the kernels need only handle one side being narrow.
template <typename T>
class TransposedKernel final : public Kernel<T> {
 public:
  TransposedKernel(const ProductSpec& spec, KernelPtr<T> (*make)(const ProductSpec&))
      : kernel_(
            make({spec.dtype, spec.n, spec.m, spec.k, spec.b.Transposed(), spec.a.Transposed()})) {}

  int64_t scratch_size() const override { return kernel_->scratch_size(); }

  void Run(const Task<T>& task, T* scratch, ProductEpilogue epilogue) const override {
    kernel_->Run(task.Transposed(), scratch, {});
    Finish(epilogue, {0, task.m}, {0, task.n});
  }

 private:
  KernelPtr<T> kernel_;
};

// The baseline's tiles may have no vectors at all. Outside x86, dnnl_sgemm has no tuned kernel.
bool OneDnnIsFaster(const ProductSpec& spec) {
  constexpr int64_t kSide = 16;
  return HWY_ARCH_X86 && InstructionSet() == "baseline" &&
         2 * std::min({spec.m, spec.n, spec.k}) >= kSide &&
         static_cast<double>(spec.m) * spec.n * spec.k >= kSide * kSide * kSide;
}

}  // namespace

// A few rows read B once where it lies, many hide the cost of packing it, and a B of one narrow
// panel is as good as packed.
bool RepaysPackingB(const ProductSpec& spec) {
  constexpr int64_t kFewRows = 6, kManyRows = 1024;
  const TileShape tile = TileShapeFor(spec.dtype);
  const bool one_panel = spec.b.column_stride == 1 && spec.b.row_stride <= tile.columns;
  return spec.m > kFewRows && spec.m <= kManyRows && spec.n >= tile.lanes && spec.k > 1 &&
         !one_panel && !OneDnnIsFaster(spec);
}

template <typename T>
KernelPtr<T> ChooseKernel(const ProductSpec& spec) {
  const TileShape tile = TileShapeFor(spec.dtype);
  if (spec.k > MostTerms(tile)) {
    ProductSpec leaf = spec;
    leaf.k = MostTerms(tile);
    return MakePairwiseKernel<T>(spec, leaf.k, ChooseKernel<T>(leaf));
  }
  if (spec.packed_b) return MakeTileKernel<T>(spec);

  // Vectors along packed columns of A are full where those along a narrow C are not. Unless C is
  // one column, it is then written an element at a time, which only enough terms pay for.
  if (spec.a.row_stride == 1 && spec.n < std::min(tile.columns, spec.m) &&
      (spec.n == 1 || spec.k >= 4 * spec.n)) {
    return std::make_unique<TransposedKernel<T>>(spec, MakeTileKernel<T>);
  }

  // The same goes for the sum across lanes that ends a dot product.
  const auto suits_dots = [&](int64_t width) {
    return width == 1 || (2 * width <= tile.lanes && spec.k >= 2 * width * tile.lanes);
  };
  if (spec.a.column_stride == 1 && spec.n <= spec.m && suits_dots(spec.n)) {
    return MakeDotKernel<T>(spec);
  }
  if (spec.b.row_stride == 1 && spec.m < spec.n && spec.k >= tile.lanes && suits_dots(spec.m)) {
    return std::make_unique<TransposedKernel<T>>(spec, MakeDotKernel<T>);
  }

  if constexpr (std::is_same_v<T, float>) {
    if (OneDnnIsFaster(spec)) return MakeOneDnnKernel(spec, MakeTileKernel<T>(spec));
  }
  return MakeTileKernel<T>(spec);
}

template KernelPtr<float> ChooseKernel(const ProductSpec&);
template KernelPtr<double> ChooseKernel(const ProductSpec&);

}  // namespace opgrad::product
