#pragma once

#include <cstdint>
#include <memory>

#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/framework/kernel/product/task.h"

namespace opgrad::product {

// One thread's way to multiply. It is bound to a spec, and runs tasks that have that spec's layouts
// of A and B and at most its sizes.
template <typename T>
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Elements of scratch memory that Run needs, aligned to kAlignment.
  virtual int64_t scratch_size() const = 0;

  // Calls `epilogue` on each block of C as it becomes final, in the task's own coordinates.
  virtual void Run(const Task<T>& task, T* scratch, ProductEpilogue epilogue) const = 0;
};

template <typename T>
using KernelPtr = std::unique_ptr<const Kernel<T>>;

// The width of the block of C that the tile kernel holds in registers.
struct TileShape {
  int64_t columns;
  int64_t lanes;  // Columns in one vector.
};
TileShape TileShapeFor(DType dtype);

// Panels of TileShape::columns, each with all the rows of B.
bool RepaysPackingB(const ProductSpec& spec);
void PackWholeB(const ProductSpec& spec, const void* b, void* panels);

// The best of the kernels below for `spec`.
template <typename T>
KernelPtr<T> ChooseKernel(const ProductSpec& spec);

// Register tiles whose vectors run along the rows of C. Takes any task, and a packed B.
template <typename T>
KernelPtr<T> MakeTileKernel(const ProductSpec& spec);

// Dot products whose vectors run along the sums, for a C too narrow to fill a vector. Needs packed
// rows in A.
template <typename T>
KernelPtr<T> MakeDotKernel(const ProductSpec& spec);

// Needs packed rows in C. `fallback` runs the blocks that oneDNN refuses or lacks the memory for.
KernelPtr<float> MakeOneDnnKernel(const ProductSpec& spec, KernelPtr<float> fallback);

// Cuts sums into runs of at most `most_terms` for `leaf`, and adds the results pairwise. Needs
// packed rows in C.
template <typename T>
KernelPtr<T> MakePairwiseKernel(const ProductSpec& spec, int64_t most_terms, KernelPtr<T> leaf);

}  // namespace opgrad::product
