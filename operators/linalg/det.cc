#include <bit>
#include <numeric>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

template <typename T, int kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

// Gauss-Jordan elimination of all columns but the last, in float64. It always takes the largest
// pivot that is left, so a matrix that lacks one in rank has its zero in the corner, where nothing
// divides by it. With row operations E and column swaps Q, E A Q = [[I, v], [0, corner]].
// It works in vectors of kBytes, and keeps zeros in the columns that are done and in the padding.
template <int kBytes>
class Elimination {
 public:
  // E is formed beside A only for the cofactors. `cells` has room for two padded matrices.
  template <typename T>
  Elimination(const T* matrix, int64_t size, bool for_cofactors, double* cells, int64_t* order)
      : size_(size),
        padded_(RoundUp(size, kLanes)),
        width_(for_cofactors ? 2 * padded_ : padded_),
        cells_(cells),
        order_(order) {
    std::iota(order, order + size, 0);
    for (int64_t i = 0; i < size; ++i) {
#pragma omp simd
      for (int64_t j = 0; j < size; ++j) at(i, j) = matrix[i * size + j];
      for (int64_t j = size; j < width_; ++j) at(i, j) = 0;
      if (for_cofactors) at(i, padded_ + i) = 1;
    }
    for (int64_t k = 0; k + 1 < size && pivots_ != 0; ++k) {
      const int64_t first_row = for_cofactors ? 0 : k;
      BringPivot(k, first_row);
      pivots_ *= at(k, k);
      if (pivots_ != 0) Clear(k, first_row);
    }
  }

  double Determinant() { return size_ == 0 ? 1 : pivots_ * corner(); }

  // The transpose of pivots * Q [[corner I, -v], [0, 1]] E.
  template <typename T>
  void Cofactors(T* out) {
    const int64_t last = size_ - 1;
    for (int64_t i = 0; i < size_; ++i) {
      for (int64_t j = 0; j < size_; ++j) {
        const double below = at(last, padded_ + j);
        const double entry =
            i == last ? below : corner() * at(i, padded_ + j) - at(i, last) * below;
        out[j * size_ + order_[i]] = static_cast<T>(pivots_ * entry);
      }
    }
  }

 private:
  static constexpr int64_t kLanes = kBytes / sizeof(double);
  using Vector = typename VectorOf<double, kBytes>::Type;
  using Bits = typename VectorOf<int64_t, kBytes>::Type;

  double& at(int64_t row, int64_t column) { return cells_[row * width_ + column]; }
  double corner() { return at(size_ - 1, size_ - 1); }

  Vector& vector(int64_t row, int64_t column) {
    return *reinterpret_cast<Vector*>(&at(row, column));
  }

  // The bits of a magnitude are in its order, with NaN last.
  void BringPivot(int64_t k, int64_t first_row) {
    const int64_t first = k / kLanes * kLanes;
    Bits best = {}, rows = best + k;
    for (int64_t i = k; i < size_; ++i) {
      Bits most = {};
      for (int64_t j = first; j < padded_; j += kLanes) {
        const Bits magnitudes = reinterpret_cast<Bits>(vector(i, j)) & INT64_MAX;
        most = magnitudes > most ? magnitudes : most;
      }
      rows = most > best ? Bits{} + i : rows;
      best = most > best ? most : best;
    }
    int lane = 0;
    for (int other = 1; other < kLanes; ++other) lane = best[other] > best[lane] ? other : lane;
    const int64_t row = rows[lane];
    const auto magnitude = [&](int64_t j) {
      return std::bit_cast<int64_t>(at(row, j)) & INT64_MAX;
    };
    int64_t column = k;
    for (int64_t j = first + lane; j < size_; j += kLanes) {
      column = j > k && magnitude(j) == best[lane] ? j : column;
    }
    for (int64_t j = first; j < width_; j += kLanes) {
      const Vector upper = vector(k, j);
      vector(k, j) = vector(row, j);
      vector(row, j) = upper;
    }
    for (int64_t i = first_row; i < size_; ++i) std::swap(at(i, k), at(i, column));
    std::swap(order_[k], order_[column]);
    if ((row != k) != (column != k)) pivots_ = -pivots_;
  }

  // The pivot becomes 1, which leaves zeros in its column.
  void Clear(int64_t k, int64_t first_row) {
    const int64_t first = k / kLanes * kLanes, width = width_, size = size_;
    const double pivot = at(k, k);
    for (int64_t j = first; j < width; j += kLanes) vector(k, j) /= pivot;
    if (std::isinf(pivot)) at(k, k) = 1;
    for (int64_t i = first_row; i < size; ++i) {
      const double factor = at(i, k);
      for (int64_t j = first; i != k && j < width; j += kLanes)
        vector(i, j) -= factor * vector(k, j);
    }
  }

  int64_t size_, padded_, width_;
  double* cells_;
  int64_t* order_;
  long double pivots_ = 1;  // Signed by the swaps. On the way it can be far from the result.
};

Shape BatchShape(const OpInfo& op) {
  const Shape& x = op.shape("X");
  OPGRAD_REQUIRE(x.rank() >= 2 && Compatible(x[-1], x[-2]), op.Describe("X"),
                 "; it must hold square matrices.");
  return x.Slice(0, x.rank() - 2);
}

template <typename T>
Call BindElimination(const KernelContext& k, bool for_cofactors) {
  constexpr int64_t kLine = kAlignment / sizeof(double), kLeastForVectors = 7;
  const int64_t size = k.shape("X")[-1], cells = MultiplySizes(size, size);
  const int64_t count = BatchShape(k).count(), padded = RoundUp(size, kLine);
  const int parts = PartCount(count, kCheapGrain / (size + 3) / (size + 3) / (size / 4 + 3));
  const int64_t room = MultiplySizes(size, padded) * (for_cofactors ? 2 : 1);
  return [=, x = k.Input<T>("X"), out = k.Output<T>("Out"), work = k.Scratch<double>(parts * room),
          orders = k.Scratch<int64_t>(parts * padded)] {
    ParallelParts(parts, [&](int part) {
      const auto eliminate = [&]<int kBytes>() {
        const int64_t end = PartBegin(count, parts, part + 1);
        for (int64_t i = PartBegin(count, parts, part); i < end; ++i) {
          Elimination<kBytes> elimination(x.data() + i * cells, size, for_cofactors,
                                          work.data() + part * room, orders.data() + part * padded);
          if (for_cofactors) {
            elimination.Cofactors(&out[i * cells]);
          } else {
            out[i] = static_cast<T>(elimination.Determinant());
          }
        }
      };
      size < kLeastForVectors ? wide::Call<sizeof(double)>(eliminate) : RunWide(eliminate);
    });
  };
}

}  // namespace

OPGRAD_REGISTER_OP(det)
    .Doc(
        "The determinant of each square matrix in X's last two axes. The gradient holds at "
        "singular matrices too; the second derivative is not finite there.")
    .Input("X")
    .Output("Out")
    .Shape(BatchShape)
    .Kernel([]<typename T>(const KernelContext& k) { return BindElimination<T>(k, false); })
    .Gradient([](Var dy, Var, Var x) { return Unsqueeze(dy, {-2, -1}) * Apply("cofactors", {x}); })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", -2.0}})
    .Sample({{"X", Draw({2, 4, 4})}})
    .Sample({{"X", Draw({9, 9})}})
    .Invalid({{"X", Draw({2, 3})}}, {}, "square");

OPGRAD_REGISTER_OP(cofactors)
    .Doc(
        "The cofactor of each entry of the square matrices in X's last two axes: the gradient of "
        "det.")
    .Input("X")
    .Output("Out")
    .Shape([](const OpInfo& op) {
      BatchShape(op);
      return op.shape("X");
    })
    .Kernel([]<typename T>(const KernelContext& k) { return BindElimination<T>(k, true); })
    .Gradient([](Var dy, Var y, Var x) {
      const Var inverse = y / Unsqueeze(Det(x), {-2, -1});  // Transposed.
      return Sum(dy * inverse, {-2, -1}, true) * y - Gemm(Gemm(inverse, dy, false, true), y);
    })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {{4.0, -3.0}, {-2.0, 1.0}}}})
    .Sample({{"X", Draw({2, 3, 3})}})
    .Invalid({{"X", Draw({3})}}, {}, "square");

}  // namespace opgrad
