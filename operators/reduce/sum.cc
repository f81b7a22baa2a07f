#include "opgrad/framework/core/permutation.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/fast_fold.h"
#include "opgrad/operators/reduce/plain_fold.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// Sums a transpose where it lies, and transposes the smaller result.
Var SumBeforeTranspose(const OpContext& op, Var x) {
  const std::vector<int64_t> order = StorageOrder(x);
  if (order.empty()) return {};
  const Shape kept = KeptShape(op);
  std::vector<int64_t> axes;
  for (int axis = 0; axis < order.size(); ++axis) {
    if (kept[order[axis]] == 1) axes.push_back(axis);
  }
  if (axes.empty()) return {};
  const Var sums = Transpose(Sum(Transpose(x, order), axes, true), InversePermutation(order));
  return Reshape(sums, ToSizes(ReducedShape(op).vector()));
}

}  // namespace

OPGRAD_REGISTER_OP(sum)
    .Doc("The sum along the axes; 0 where there is nothing to add. Integers and bools give int64.")
    .With(Reduction)
    .Shape([](const OpInfo& op) { return TensorType{TotalDType(op), ReducedShape(op)}; })
    .Kernel<kAnyDType>([]<typename T>(const KernelContext& k) {
      return BindPlainFold<T, TotalOf<T>>(k, WideTotalOf<T>{0}, std::plus());
    })
    .SumsTo(KeptShape)
    .Rewrite(SumBeforeTranspose)
    .FastKernel([](const KernelContext& k) { return BindFastFold(k, Fold::kSum); })
    .Gradient([](const GradContext& op, Var dy, Var, Var x) {
      return BroadcastLike(KeepAxes(op, dy), x);
    })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {4.0, 6.0}}}, {{"axis", 0}})
    .With(ReductionSamples)
    .Sample({{"X", Draw({3, 0, 2})}}, {{"axis", 1}});

OPGRAD_REGISTER_OP(mean)
    .Doc("The mean along the axes; NaN where they are empty.")
    .With(Reduction)
    .Body([](const OpContext& op, Var x) {
      return Apply("sum", {x}, op.attrs()) / ReducedCount(op);
    })
    // The mean of nothing is a constant, and its derivatives must not divide by 0.
    .Gradient([](const GradContext& op, Var dy, Var, Var x) {
      return BroadcastLike(KeepAxes(op, dy) / Maximum(ReducedCount(op), 1), x);
    })
    .With(ReductionSamples)
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {1.5, 3.5}}}, {{"axis", 1}});

}  // namespace opgrad
