#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/reduce/reduce.h"

namespace opgrad {
namespace {

// A stack of matrices, as the product reads it.
struct Stack {
  Stack(const OpInfo& op, std::string_view slot, bool transposed)
      : slot(slot), transposed(transposed), shape(op.shape(slot)) {
    OPGRAD_REQUIRE(shape.rank() >= 2, op.Describe(slot), "; it needs at least two axes.");
    batch = shape.Slice(0, shape.rank() - 2);
    rows = shape[transposed ? -1 : -2];
    columns = shape[transposed ? -2 : -1];
    strides = PackedStrides(shape);
  }

  // Reads a slice or a transpose where it lies, if its rows or its columns are packed.
  void FollowStrides(const KernelContext& k) {
    const Strides* offered = k.OfferedStrides(slot);
    const auto packed_along = [&](int axis, int other) {
      return (*offered)[axis] == 1 && (*offered)[other] >= shape[axis];
    };
    if (offered == nullptr || !(packed_along(-1, -2) || packed_along(-2, -1))) return;
    strides = *offered;
    k.TakeStrides(slot);
  }

  MatrixLayout layout() const {
    const MatrixLayout stored{strides[-2], strides[-1]};
    return transposed ? stored.Transposed() : stored;
  }

  Strides StridesAlong(const Shape& whole_batch) const {
    Strides along = BroadcastStrides(batch, whole_batch);
    for (int back = 1; back <= batch.rank(); ++back) {
      if (along[-back] != 0) along[-back] = strides[-back - 2];
    }
    return along;
  }

  std::string_view slot;
  bool transposed;
  Shape shape, batch;
  Strides strides;
  int64_t rows, columns;
};

struct Product {
  explicit Product(const OpInfo& op)
      : x(op, "X", op.Bool("transpose_x")), y(op, "Y", op.Bool("transpose_y")) {
    OPGRAD_REQUIRE(Compatible(x.columns, y.rows) && CanBroadcast(x.batch, y.batch),
                   op.Describe("X"), " and ", op.Describe("Y"),
                   "; as they are read, X's columns must match Y's rows, ",
                   "and the axes before those must broadcast.");
    batch = Broadcast(x.batch, y.batch);
  }

  // Where each product's two matrices start.
  std::vector<std::array<int64_t, 2>> Offsets() const {
    std::vector<std::array<int64_t, 2>> offsets;
    StridedWalk<2>(batch, {x.StridesAlong(batch), y.StridesAlong(batch)})
        .ForEach([&](const auto& at) { offsets.push_back(at); });
    return offsets;
  }

  Stack x, y;
  Shape batch;
};

template <typename T>
void PlainKernel(const KernelContext& k) {
  const Product p(k);
  const T *x = k.Input<T>("X").data(), *y = k.Input<T>("Y").data();
  const MatrixLayout x_layout = p.x.layout(), y_layout = p.y.layout();
  T* out = k.Output<T>("Out").data();
  for (const auto& [x_at, y_at] : p.Offsets()) {
    for (int64_t row = 0; row < p.x.rows; ++row) {
      for (int64_t column = 0; column < p.y.columns; ++column) {
        std::conditional_t<std::is_integral_v<T>, uint64_t, long double> sum = 0;
        for (int64_t i = 0; i < p.x.columns; ++i) {
          sum += static_cast<decltype(sum)>(
                     x[x_at + row * x_layout.row_stride + i * x_layout.column_stride]) *
                 y[y_at + i * y_layout.row_stride + column * y_layout.column_stride];
        }
        *out++ = static_cast<T>(sum);
      }
    }
  }
}

// Threads take whole products if that divides the work evenly enough, and share each one otherwise.
template <typename T>
Call BindProducts(const KernelContext& k) {
  Product p(k);
  p.x.FollowStrides(k);
  p.y.FollowStrides(k);
  const int64_t m = p.x.rows, n = p.y.columns, count = p.batch.count();
  k.CountFlops(2.0 * k.shape("Out").count() * p.x.columns);
  const bool by_batch = count % ThreadCount() == 0 || count > 4 * ThreadCount();
  const int parts = by_batch ? PartCount(count, 8 * kCheapGrain / (m * n) / (p.x.columns + 1)) : 1;
  ProductSpec spec = {DTypeOf<T>(), m, n, p.x.columns, p.x.layout(), p.y.layout(), n};
  std::optional<Preparation> packing;
  if (p.y.batch.count() == 1 && k.IsReused("Y")) packing = PackingOfB(spec);
  spec.packed_b = packing.has_value();
  spec.a_parts = k.PartsOf("X");
  const MatrixProduct product(spec, by_batch ? 1 : ThreadCount());
  k.NoteParts(parts * product.parts());
  return [=, offsets = p.Offsets(), x = k.Input<T>("X"),
          y = packing ? k.Prepared("Y", *packing) : k.Input<std::byte>("Y"),
          out = k.Output<T>("Out"), scratch = k.ThreadScratch<std::byte>(product.scratch_bytes()),
          &epilogue = k.AllowEpilogue()] {
    ParallelParts(parts, [&](int part) {
      for (int64_t i = PartBegin(count, parts, part); i < PartBegin(count, parts, part + 1); ++i) {
        product(x.data() + offsets[i][0], y.data() + offsets[i][1] * sizeof(T),
                out.data() + i * m * n, scratch.From(part),
                ToEpilogue{epilogue, part, i * m * n, n});
      }
    });
  };
}

}  // namespace

OPGRAD_REGISTER_OP(gemm)
    .Doc(
        "The matrix product of the last two axes, [M, K] by [K, N]; the axes before them "
        "broadcast. Every other product is made of this one.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Attr("transpose_x", false, "Whether X's last two axes are read swapped.")
    .Attr("transpose_y", false, "Whether Y's last two axes are read swapped.")
    .Shape([](const OpInfo& op) {
      Product p(op);
      p.batch.push_back(p.x.rows);
      p.batch.push_back(p.y.columns);
      return p.batch;
    })
    .Kernel<kNumbers>([]<typename T>(const KernelContext& k) { PlainKernel<T>(k); })
    .FastKernel([]<typename T>(const KernelContext& k) { return BindProducts<T>(k); })
    .Gradient([](const GradContext& op, Var dy, Var, Var x, Var y) {
      const bool tx = op.Bool("transpose_x"), ty = op.Bool("transpose_y");
      const Var dx = tx ? Gemm(y, dy, ty, true) : Gemm(dy, y, false, !ty);
      const Var dw = ty ? Gemm(dy, x, true, tx) : Gemm(x, dy, !tx, false);
      if (dy.rank() == 2) return Vars{dx, dw};
      return Vars{SumToLike(dx, x), SumToLike(dw, y)};
    })
    .Example({{"X", {{1.0, 2.0}}}, {"Y", {{3.0, 4.0}, {5.0, 6.0}}}}, {{"Out", {{11.0, 17.0}}}},
             {{"transpose_y", true}})
    .Sample({{"X", Draw({2, 1, 3, 4})}, {"Y", Draw({3, 4, 5})}})
    .Sample({{"X", Draw({19, 7})}, {"Y", Draw({19, 33})}}, {{"transpose_x", true}})
    .Sample({{"X", Draw({4, 3})}, {"Y", Draw({2, 5, 4})}},
            {{"transpose_x", true}, {"transpose_y", true}})
    .Sample({{"X", Draw({3, 0})}, {"Y", Draw({0, 2})}})
    .Invalid({{"X", Draw({2, 3})}, {"Y", Draw({2, 3})}}, {}, "must match");

}  // namespace opgrad
