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
Var ProdGradient(const GradContext& op, const Var& dy, const Var&, Var x) {
  Var dx = KeepAxes(op, dy);
  for (int64_t axis : ReducedAxes(op)) {
    dx = dx * ProductOfOthers(x, axis);
    x = Prod(x, axis, true);
  }
  return dx;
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
    .Gradient(ProdGradient)
    .Domain("X", 0.5, 1.5)
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {2.0, 12.0}}}, {{"axis", 1}})
    .With(ReductionSamples)
    .Sample({{"X", {{0.0, 2.0, -3.0}, {0.0, 0.0, 5.0}}}}, {{"axis", 1}});

}  // namespace opgrad
