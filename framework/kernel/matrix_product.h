#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "opgrad/framework/core/dtype.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

namespace product {
class Plan;
}  // namespace product

// Steps between a matrix's rows and between its columns, in elements. One of them is 1, so
// transposes and slices are views. The step along an axis of size 1 does not matter.
struct MatrixLayout {
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  MatrixLayout Transposed() const { return {column_stride, row_stride}; }
};

// C = alpha A B, or C += alpha A B, where A is m by k, B is k by n and C has packed rows.
struct ProductSpec {
  DType dtype = DType::kFloat32;  // Or float64.
  int64_t m = 0, n = 0, k = 0;
  MatrixLayout a, b;
  int64_t c_row_stride = 0;
  bool accumulate = false;
  double alpha = 1;
  bool packed_b = false;  // Whether B comes in panels, rather than as `b` says.
  int a_parts = 1;        // How many cores have just written A's rows, each a share in order.
};

// A packed B is panels of this many columns, each a whole row-major matrix. Zeros fill the last.
int64_t PanelWidth(DType dtype);

// How to pack a B that many such products read, if that makes them faster.
std::optional<Preparation> PackingOfB(const ProductSpec& spec);

// Rows [row_begin, row_end) and columns [column_begin, column_end) of C; never empty.
struct ProductBlock {
  int part;  // Below MatrixProduct::parts(). The blocks of one part never run at the same time.
  int64_t row_begin, row_end;
  int64_t column_begin, column_end;
};

// A callable that takes a ProductBlock, or nothing. It refers to the callable without owning it, so
// use it as a parameter only.
class ProductEpilogue {
 public:
  ProductEpilogue() = default;
  template <std::invocable<const ProductBlock&> Work>
  ProductEpilogue(const Work& work)
      : work_(&work), run_([](const void* w, const ProductBlock& block) {
          (*static_cast<const Work*>(w))(block);
        }) {}

  explicit operator bool() const { return run_ != nullptr; }
  void operator()(const ProductBlock& block) const {
    if (run_ != nullptr) run_(work_, block);
  }

 private:
  const void* work_ = nullptr;
  void (*run_)(const void* work, const ProductBlock& block) = nullptr;
};

// Hands blocks on to a kernel's epilogue, if it has one. C starts at element `first` of the
// kernel's output, and the product runs in the kernel's parts from `part` on.
struct ToEpilogue {
  void operator()(const ProductBlock& block) const {
    if (!epilogue) return;
    epilogue(part + block.part, first + block.row_begin * row_stride + block.column_begin,
             block.column_end - block.column_begin, block.row_end - block.row_begin, row_stride);
  }

  const Epilogue& epilogue;
  int part;
  int64_t first, row_stride;
};

// The matrix product that every kernel uses, bound to one set of sizes and layouts.
//
// A call cannot fail, and gives the same bits each time for the same `threads`. NaN and infinities
// propagate, k = 0 gives zeros, and C is read only to accumulate. Long sums are added pairwise.
// Copies are cheap, and calls with their own C and scratch may run at the same time: to call from
// inside a parallel loop, bind with `threads` = 1.
class MatrixProduct {
 public:
  // Makes every choice. A spec that breaks the rules above is an Error.
  explicit MatrixProduct(const ProductSpec& spec, int threads = ThreadCount());

  // How many parts the work is cut into: from 1 to `threads`.
  int parts() const;

  // For each part. A multiple of kAlignment.
  int64_t scratch_bytes() const;

  // C must not overlap A or B, and `scratch` is aligned to kAlignment. `epilogue` is called once on
  // each block of a partition of C, when the block is final and on the thread that finished it, so
  // that it finds the block in that core's cache. It may overwrite the block.
  //
  // `upcoming` is memory that the caller will need next. A product of one part draws it into the
  // cache as it multiplies, and never reads it.
  void operator()(const void* a, const void* b, void* c, ThreadMemory scratch,
                  ProductEpilogue epilogue = {}, std::span<const std::byte> upcoming = {}) const;

 private:
  std::shared_ptr<const product::Plan> plan_;
};

}  // namespace opgrad
