#include <numeric>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// Gauss-Jordan elimination of all columns but the last, in float64. It always takes the largest
// pivot that is left, so a matrix that lacks one in rank has its zero in the corner, where nothing
// divides by it. With row operations E and column swaps Q, E A Q = [[I, v], [0, corner]].
class Elimination {
 public:
  // E is formed beside A only for the cofactors.
  template <typename T>
  Elimination(const T* matrix, int64_t size, bool for_cofactors)
      : size_(size), width_(for_cofactors ? 2 * size : size), cells_(size * width_), order_(size) {
    std::iota(order_.begin(), order_.end(), 0);
    for (int64_t i = 0; i < size; ++i) {
      std::copy_n(matrix + i * size, size, &at(i, 0));
      if (for_cofactors) at(i, size + i) = 1;
    }
    for (int64_t k = 0; k + 1 < size && pivots_ != 0; ++k) {
      BringPivot(k);
      pivots_ *= at(k, k);
      if (pivots_ != 0) Clear(k, for_cofactors ? 0 : k + 1);
    }
  }

  double Determinant() { return size_ == 0 ? 1 : pivots_ * corner(); }

  // The transpose of pivots * Q [[corner I, -v], [0, 1]] E.
  template <typename T>
  void Cofactors(T* out) {
    const int64_t last = size_ - 1;
    for (int64_t i = 0; i < size_; ++i) {
      for (int64_t j = 0; j < size_; ++j) {
        const double below = at(last, size_ + j);
        const double entry = i == last ? below : corner() * at(i, size_ + j) - at(i, last) * below;
        out[j * size_ + order_[i]] = static_cast<T>(pivots_ * entry);
      }
    }
  }

 private:
  double& at(int64_t row, int64_t column) { return cells_[row * width_ + column]; }
  double corner() { return at(size_ - 1, size_ - 1); }

  void BringPivot(int64_t k) {
    int64_t row = k, column = k;
    for (int64_t i = k; i < size_; ++i) {
      for (int64_t j = k; j < size_; ++j) {
        if (std::abs(at(i, j)) > std::abs(at(row, column)) || std::isnan(at(i, j))) {
          row = i;
          column = j;
        }
      }
    }
    for (int64_t j = 0; j < width_; ++j) std::swap(at(k, j), at(row, j));
    for (int64_t i = 0; i < size_; ++i) std::swap(at(i, k), at(i, column));
    std::swap(order_[k], order_[column]);
    if ((row != k) != (column != k)) pivots_ = -pivots_;
  }

  void Clear(int64_t k, int64_t first_row) {
    for (int64_t j = k + 1; j < width_; ++j) at(k, j) /= at(k, k);
    for (int64_t i = first_row; i < size_; ++i) {
      const double factor = at(i, k);
      for (int64_t j = k + 1; i != k && j < width_; ++j) at(i, j) -= factor * at(k, j);
    }
  }

  int64_t size_, width_;
  std::vector<double> cells_;
  std::vector<int64_t> order_;
  long double pivots_ = 1;  // Signed by the swaps. On the way it can be far from the result.
};

Shape BatchShape(const OpInfo& op) {
  const Shape& x = op.shape("X");
  OPGRAD_REQUIRE(x.rank() >= 2 && Compatible(x[-1], x[-2]), op.Describe("X"),
                 "; it must hold square matrices.");
  return x.Slice(0, x.rank() - 2);
}

template <typename T>
void EliminateEach(const KernelContext& k, bool for_cofactors) {
  const int64_t size = k.shape("X")[-1], cells = MultiplySizes(size, size);
  const T* x = k.Input<T>("X").data();
  T* out = k.Output<T>("Out").data();
  const int64_t grain = kCheapGrain / (cells + 1) / (size + 1);
  ParallelFor(BatchShape(k).count(), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Elimination elimination(x + i * cells, size, for_cofactors);
      if (for_cofactors) {
        elimination.Cofactors(out + i * cells);
      } else {
        out[i] = static_cast<T>(elimination.Determinant());
      }
    }
  });
}

}  // namespace

OPGRAD_REGISTER_OP(det)
    .Doc(
        "The determinant of each square matrix in X's last two axes. The gradient holds at "
        "singular matrices too; the second derivative is not finite there.")
    .Input("X")
    .Output("Out")
    .Shape(BatchShape)
    .Kernel([]<typename T>(const KernelContext& k) { EliminateEach<T>(k, false); })
    .Gradient([](Var dy, Var, Var x) { return Unsqueeze(dy, {-2, -1}) * Apply("cofactors", {x}); })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", -2.0}})
    .Sample({{"X", Draw({2, 4, 4})}})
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
    .Kernel([]<typename T>(const KernelContext& k) { EliminateEach<T>(k, true); })
    .Gradient([](Var dy, Var y, Var x) {
      const Var inverse = y / Unsqueeze(Apply("det", {x}), {-2, -1});  // Transposed.
      return Sum(dy * inverse, {-2, -1}, true) * y - Gemm(Gemm(inverse, dy, false, true), y);
    })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {{4.0, -3.0}, {-2.0, 1.0}}}})
    .Sample({{"X", Draw({2, 3, 3})}})
    .Invalid({{"X", Draw({3})}}, {}, "square");

}  // namespace opgrad
