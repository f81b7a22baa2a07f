#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/operators/reduce/fast_fold.h"
#include "opgrad/operators/reduce/plain_fold.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Var ProductOfOthers(const Var& x, int64_t axis) {
  const auto product_before = [&](bool reverse) {
    return Apply("linear_recurrence", {x, ZerosLike(x)},
                 {{"axis", axis}, {"reverse", reverse}, {"initial", 1.0}});
  };
  return product_before(false) * product_before(true);
}

// Dividing the product by x would fail at a zero, and a special case for zeros at the next order.
Var ProdGradient(const OpContext& op) {
  Var x = op.Input("X"), dx = KeepAxes(op, op.Input("Out@GRAD"));
  for (int64_t axis : ReducedAxes(op)) {
    dx = dx * ProductOfOthers(x, axis);
    x = Prod(x, axis, true);
  }
  return dx;
}

// A product that cannot overflow or underflow, and from which any factor can be taken out again.
class OpenProduct {
 public:
  // `times` is 1 to put a factor in, or -1 to take it out.
  OpenProduct With(double x, int times) const {
    OpenProduct next = *this;
    if (x == 0 || !std::isfinite(x)) {
      (x == 0 ? next.zeros_ : std::isinf(x) ? next.infinities_ : next.nans_) += times;
      x = std::copysign(1, x);
    }
    int own = 0, carried = 0;
    x = std::frexp(x, &own);
    next.fraction_ = std::frexp(times > 0 ? fraction_ * x : fraction_ / x, &carried);
    next.exponent_ += times * own + carried;
    return next;
  }

  double value() const {
    if (zeros_ + infinities_ + nans_ == 0) return std::scalbln(fraction_, exponent_);
    return fraction_ * (zeros_ > 0 ? 0 : 1) * (nans_ > 0 ? NAN : infinities_ > 0 ? INFINITY : 1);
  }

 private:
  double fraction_ = 1;
  int64_t exponent_ = 0, zeros_ = 0, infinities_ = 0, nans_ = 0;
};

// Writes dy times the product of the others for each factor of one result.
template <typename T>
void MultiplyOthers(const StridedWalk<1>& factors, const T* x, T dy, T* dx) {
  OpenProduct all = OpenProduct().With(dy, 1);
  factors.ForEach([&](const auto& at) { all = all.With(x[at[0]], 1); });
  factors.ForEach(
      [&](const auto& at) { dx[at[0]] = static_cast<T>(all.With(x[at[0]], -1).value()); });
}

// A product that is a normal number has no factor of 0, and has neither overflowed nor lost digits.
// Dividing it is then right, and the other products are done again.
template <typename T>
Call BindProdGrad(const KernelContext& k) {
  const Shape &shape = k.shape("X"), kept = KeptShape(k);
  Shape reduced = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) reduced[axis] /= kept[axis];
  const Strides strides = PackedStrides(shape);
  return [all = StridedWalk<2>(shape, {strides, BroadcastStrides(kept, shape)}),
          results = StridedWalk<1>(kept, {strides}), factors = StridedWalk<1>(reduced, {strides}),
          x = k.Input<T>("X"), y = k.Input<T>("Out"), dy = k.Input<T>("Out@GRAD"),
          dx = k.Output<T>("X@GRAD")] {
    ParallelFor(all.count(), kCheapGrain, [&](int64_t begin, int64_t end) {
      all.ForEachRow(begin, end, [&](const auto& at, int64_t length) {
        RunWide([length, shared = all.steps()[1] == 0, from = &x[at[0]], product = &y[at[1]],
                 change = &dy[at[1]], to = &dx[at[0]]] {
          if (shared) {
            const T a = *change, b = *product;
#pragma omp simd
            for (int64_t i = 0; i < length; ++i) to[i] = a * (b / from[i]);
          } else {
#pragma omp simd
            for (int64_t i = 0; i < length; ++i) to[i] = change[i] * (product[i] / from[i]);
          }
        });
      });
    });
    ParallelFor(y.size(), kCheapGrain / factors.count(), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        if (std::isnormal(y[i])) continue;
        results.ForEachRow(i, i + 1, [&](const auto& at, int64_t) {
          MultiplyOthers(factors, &x[at[0]], dy[i], &dx[at[0]]);
        });
      }
    });
  };
}

}  // namespace

OPGRAD_REGISTER_OP(prod)
    .Doc(
        "The product along the axes; 1 where they are empty. Integers and bools give int64, which "
        "wraps around. Derivatives of every order hold at zeros too.")
    .With(Reduction)
    .Shape([](const OpInfo& op) { return TensorType{TotalDType(op), ReducedShape(op)}; })
    .Kernel<kAnyDType>([]<typename T>(const KernelContext& k) {
      return BindPlainFold<T, TotalOf<T>>(k, WideTotalOf<T>{1}, std::multiplies());
    })
    .FastKernel([](const KernelContext& k) { return BindFastFold(k, Fold::kProd); })
    .Domain("X", 0.5, 1.5)
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {2.0, 12.0}}}, {{"axis", 1}})
    .With(ReductionSamples)
    .Sample({{"X", {{0.0, 2.0, -3.0}, {0.0, 0.0, 5.0}}}}, {{"axis", 1}})
    .Sample({{"X", {{{1.1, 0.9}, {0.95, 1.05}}, {{0.0, -1.0}, {0.9, 1.1}}}}}, {{"axis", {0, 2}}});

OPGRAD_REGISTER_OP(prod_grad).Body(ProdGradient).FastKernel([]<typename T>(const KernelContext& k) {
  return BindProdGrad<T>(k);
});

}  // namespace opgrad
