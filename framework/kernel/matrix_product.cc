#include "opgrad/framework/kernel/matrix_product.h"

#include <algorithm>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/kernel/product/grid.h"
#include "opgrad/framework/kernel/product/kernel.h"
#include "opgrad/framework/kernel/vector_math.h"

namespace opgrad {
namespace product {

class Plan {
 public:
  virtual ~Plan() = default;
  virtual int parts() const = 0;
  virtual int64_t scratch_bytes() const = 0;
  virtual void Run(const void* a, const void* b, void* c, ThreadMemory scratch,
                   ProductEpilogue epilogue, std::span<const std::byte> upcoming) const = 0;
};

namespace {

// `layout` with a stride of 1 wherever the stride does not matter, so that kernels see all the ways
// in which a vector is packed.
MatrixLayout Normalized(const char* name, MatrixLayout layout, int64_t rows, int64_t columns) {
  if (rows <= 1) layout.row_stride = 1;
  if (columns <= 1) layout.column_stride = 1;
  OPGRAD_REQUIRE(layout.row_stride == 1 || layout.column_stride == 1, "the strides of ", name,
                 " are ", layout.row_stride, " and ", layout.column_stride,
                 ", but a matrix product needs one of them to be 1.");
  return layout;
}

// For a product with no terms, or no elements.
class EmptyPlan final : public Plan {
 public:
  explicit EmptyPlan(const ProductSpec& spec) : spec_(spec) {}

  int parts() const override { return 1; }
  int64_t scratch_bytes() const override { return 0; }

  void Run(const void* /*a*/, const void* /*b*/, void* c, ThreadMemory /*scratch*/,
           ProductEpilogue epilogue, std::span<const std::byte> /*upcoming*/) const override {
    if (spec_.m == 0 || spec_.n == 0) return;
    const int64_t size = SizeOf(spec_.dtype);
    for (int64_t i = 0; i < spec_.m && !spec_.accumulate; ++i) {
      std::fill_n(static_cast<char*>(c) + i * spec_.c_row_stride * size, spec_.n * size, 0);
    }
    Finish(epilogue, {0, spec_.m}, {0, spec_.n});
  }

 private:
  ProductSpec spec_;
};

// Runs a kernel on each part of a grid. A part's scratch memory holds the kernel's, and then its
// partial sums if the grid cuts the terms.
template <typename T>
class GridPlan final : public Plan {
 public:
  GridPlan(const ProductSpec& spec, int threads)
      : spec_(spec), grid_(ChooseGrid(spec, threads)), parts_(grid_.parts()) {
    ProductSpec piece = spec;
    piece.m = grid_.rows.step;
    piece.n = grid_.columns.step;
    piece.k = grid_.terms.step;
    kernel_ = ChooseKernel<T>(piece);
    constexpr int64_t kLine = kAlignment / sizeof(T);
    kernel_scratch_ = RoundUp(kernel_->scratch_size(), kLine);
    part_scratch_ = kernel_scratch_ + (cuts_terms() ? RoundUp(piece.m * piece.n, kLine) : 0);
  }

  int parts() const override { return parts_; }
  int64_t scratch_bytes() const override { return part_scratch_ * sizeof(T); }

  void Run(const void* a, const void* b, void* c, ThreadMemory scratch, ProductEpilogue epilogue,
           std::span<const std::byte> upcoming) const override {
    const Task<T> task = {spec_.m,
                          spec_.n,
                          spec_.k,
                          {static_cast<const T*>(a), spec_.a.row_stride, spec_.a.column_stride},
                          {static_cast<const T*>(b), spec_.b.row_stride, spec_.b.column_stride},
                          {static_cast<T*>(c), spec_.c_row_stride, 1},
                          static_cast<T>(spec_.alpha),
                          spec_.accumulate,
                          parts_ == 1 ? upcoming : std::span<const std::byte>()};
    if (parts_ == 1) return kernel_->Run(task, static_cast<T*>(scratch.first), epilogue);
    ParallelParts(parts_, [&](int part) { Multiply(task, part, scratch, epilogue); });
    if (!cuts_terms()) return;
    ParallelParts(parts_, [&](int part) { Combine(task, part, scratch, epilogue); });
  }

 private:
  // Parts are numbered by their terms first, then their rows, then their columns.
  Range RowsOf(int part) const { return grid_.rows[part % grid_.blocks() / grid_.columns.count()]; }
  Range ColumnsOf(int part) const { return grid_.columns[part % grid_.columns.count()]; }
  int LayerOf(int part) const { return part / grid_.blocks(); }

  bool cuts_terms() const { return grid_.terms.step < grid_.terms.size; }
  T* PartialSums(ThreadMemory scratch, int part) const {
    return reinterpret_cast<T*>(scratch[part]) + kernel_scratch_;
  }

  void Multiply(const Task<T>& task, int part, ThreadMemory scratch,
                ProductEpilogue epilogue) const {
    const Range rows = RowsOf(part), columns = ColumnsOf(part);
    const Task<T> piece = task.Block(rows, columns).Terms(grid_.terms[LayerOf(part)]);
    T* const own = reinterpret_cast<T*>(scratch[part]);
    if (cuts_terms()) return kernel_->Run(piece.Into(PartialSums(scratch, part)), own, {});
    kernel_->Run(piece, own, [&](const ProductBlock& block) {
      epilogue({part, rows.begin + block.row_begin, rows.begin + block.row_end,
                columns.begin + block.column_begin, columns.begin + block.column_end});
    });
  }

  // The parts that summed one block of C each complete some of its rows, so that every row of C is
  // written by one core.
  void Combine(const Task<T>& task, int part, ThreadMemory scratch,
               ProductEpilogue epilogue) const {
    const Range block_rows = RowsOf(part), columns = ColumnsOf(part);
    const int layers = grid_.terms.count();
    const int64_t first = PartBegin(block_rows.size(), layers, LayerOf(part));
    const int64_t last = PartBegin(block_rows.size(), layers, LayerOf(part) + 1);
    const int64_t width = columns.size();
    const int64_t band = width == task.c.row_stride ? DivideUp(kBandElements, width) : 1;
    ForEachRange(last - first, band, [&](Range rows) {
      const int64_t row = first + rows.begin, top = block_rows.begin + row;
      const auto sums = [&](int layer) {
        return PartialSums(scratch, layer * grid_.blocks() + part % grid_.blocks()) + row * width;
      };
      T* const c = &task.c(top, columns.begin);
      for (int layer = task.accumulate ? 0 : 1; layer < layers; ++layer) {
        const void* const terms[] = {layer == 1 && !task.accumulate ? sums(0) : c, sums(layer)};
        add_(terms, c, rows.size() * width);
      }
      epilogue({part, top, top + rows.size(), columns.begin, columns.end});
    });
  }

  static constexpr int64_t kBandElements = 4096;

  ElementLoop add_ = vectorized::Add(DTypeOf<T>());
  ProductSpec spec_;
  Grid grid_;
  int parts_;
  KernelPtr<T> kernel_;
  int64_t kernel_scratch_, part_scratch_;  // In elements.
};

std::shared_ptr<const Plan> MakePlan(ProductSpec spec, int threads) {
  if (!IsFloat(spec.dtype)) FailOnDType(spec.dtype, kFloats);
  OPGRAD_REQUIRE(spec.m >= 0 && spec.n >= 0 && spec.k >= 0,
                 "a matrix product has a negative size: m is ", spec.m, ", n is ", spec.n,
                 " and k is ", spec.k, ".");
  OPGRAD_REQUIRE(spec.m <= 1 || spec.c_row_stride >= spec.n, "the rows of C overlap: they have ",
                 spec.n, " elements and a stride of ", spec.c_row_stride, ".");
  if (spec.m == 0 || spec.n == 0 || spec.k == 0) return std::make_shared<EmptyPlan>(spec);
  spec.a = Normalized("A", spec.a, spec.m, spec.k);
  // Whole panels of a packed B can be addressed with these strides.
  spec.b = spec.packed_b ? MatrixLayout{PanelWidth(spec.dtype), spec.k}
                         : Normalized("B", spec.b, spec.k, spec.n);
  if (spec.dtype == DType::kFloat32) return std::make_shared<GridPlan<float>>(spec, threads);
  return std::make_shared<GridPlan<double>>(spec, threads);
}

}  // namespace
}  // namespace product

int64_t PanelWidth(DType dtype) { return product::TileShapeFor(dtype).columns; }

std::optional<Preparation> PackingOfB(const ProductSpec& spec) {
  if (!product::RepaysPackingB(spec)) return std::nullopt;
  const int64_t columns = RoundUp(spec.n, PanelWidth(spec.dtype));
  return Preparation{StrCat("panels of ", Shape{spec.k, spec.n}, " ", spec.b.row_stride, " ",
                            spec.b.column_stride),
                     MultiplySizes(columns, spec.k * SizeOf(spec.dtype)),
                     [spec](const void* b, void* panels) { product::PackWholeB(spec, b, panels); }};
}

MatrixProduct::MatrixProduct(const ProductSpec& spec, int threads)
    : plan_(product::MakePlan(spec, threads)) {}

int MatrixProduct::parts() const { return plan_->parts(); }
int64_t MatrixProduct::scratch_bytes() const { return plan_->scratch_bytes(); }

void MatrixProduct::operator()(const void* a, const void* b, void* c, ThreadMemory scratch,
                               ProductEpilogue epilogue,
                               std::span<const std::byte> upcoming) const {
  plan_->Run(a, b, c, scratch, epilogue, upcoming);
}

}  // namespace opgrad
