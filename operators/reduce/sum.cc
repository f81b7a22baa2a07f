#include "opgrad/framework/core/strided.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/reduce/reduction.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(sum)
    .Doc("The sum along the axes; 0 where there is nothing to add. Integers and bools give int64.")
    .With(Reduction)
    .Shape([](const OpInfo& op) {
      return TensorType{IsFloat(op.dtype()) ? op.dtype() : DType::kInt64, ReducedShape(op)};
    })
    .Kernel<kAnyDType>([]<typename T>(const KernelContext& k) {
      constexpr bool kReal = std::is_floating_point_v<T>;
      const auto x = k.Input<T>("X");
      const auto out = k.Output<std::conditional_t<kReal, T, int64_t>>("Out");
      const Shape& shape = k.shape("X");
      std::vector<std::conditional_t<kReal, long double, uint64_t>> sums(out.size());
      StridedWalk<2>(shape, {PackedStrides(shape), BroadcastStrides(KeptShape(k), shape)})
          .ForEach([&](const auto& at) { sums[at[1]] += x[at[0]]; });
      std::ranges::copy(sums, out.begin());
    })
    .SumsTo(KeptShape)
    .Gradient([](const GradContext& op, Var dy, Var, Var x) {
      return BroadcastLike(KeepAxes(op, dy), x);
    })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {4.0, 6.0}}}, {{"axis", 0}})
    .Sample({{"X", Draw({3, 4, 5})}}, {{"axis", {-1, 0}}, {"keepdims", true}})
    .Invalid({{"X", Draw({3})}}, {{"axis", 1}}, "out of range");

OPGRAD_REGISTER_OP(mean)
    .Doc("The mean along the axes; NaN where they are empty.")
    .With(Reduction)
    .Body([](const OpContext& op, Var x) {
      return Apply("sum", {x}, op.attrs()) / ReducedCount(op);
    })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {1.5, 3.5}}}, {{"axis", 1}});

}  // namespace opgrad
