// max and min, and any and all, which are the same for bools.

#include <limits>

#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/fast_fold.h"
#include "opgrad/operators/reduce/plain_fold.h"
#include "opgrad/operators/reduce/reduce.h"

namespace opgrad {
namespace {

template <typename T, bool kLargest>
Call BindPlainExtreme(const KernelContext& k) {
  using Limits = std::numeric_limits<T>;
  using Best = ByteIfBool<T>;
  Best identity = kLargest ? Limits::lowest() : Limits::max();
  if constexpr (Limits::has_infinity) identity = (kLargest ? -1 : 1) * Limits::infinity();
  return BindPlainFold<T, T>(k, identity, [](Best best, Best x) {
    if (Limits::has_quiet_NaN && std::isnan(x)) return x;
    return kLargest ? std::max(best, x) : std::min(best, x);
  });
}

Var ShareAmongWinners(const GradContext& op, const Var& dy, const Var& y, const Var& x) {
  const Var wins = LogicalOr(Equal(x, KeepAxes(op, y)), IsNan(x));
  const Var winners = Sum(Cast(wins, x.dtype()), ReducedAxes(op), true);
  return Where(wins, KeepAxes(op, dy) / Maximum(winners, 1), 0);
}

template <bool kLargest>
void Extreme(OpBuilder& record) {
  record.With(Reduction)
      .Attr("allow_empty", false,
            "Whether empty axes give the value that any other beats, such as an infinity. "
            "Otherwise they are an error.")
      .Shape([](const OpInfo& op) {
        if (!op.Bool("allow_empty")) RequireElements(op);
        return ReducedShape(op);
      })
      .template Kernel<kAnyDType>(
          []<typename T>(const KernelContext& k) { return BindPlainExtreme<T, kLargest>(k); })
      .template FastKernel<kFloats | DType::kBool>([](const KernelContext& k) {
        return BindFastFold(k, kLargest ? Fold::kMax : Fold::kMin);
      })
      .Gradient(ShareAmongWinners)
      .With(ReductionSamples)
      .Invalid({{"X", Draw({2, 0})}}, {{"axis", 1}}, "no elements");
}

Var ExtremeTruth(std::string_view extreme, const OpContext& op) {
  Attrs attrs = op.attrs();
  return Apply(extreme, {Cast(op.Input("X"), DType::kBool)}, attrs.Set("allow_empty", true));
}

}  // namespace

OPGRAD_REGISTER_OP(max)
    .Doc("The largest value along the axes, or NaN if any is. Ties share the gradient equally.")
    .With(Extreme<true>)
    .Example({{"X", {{1.0, 4.0}, {3.0, 2.0}}}}, {{"Out", {4.0, 3.0}}}, {{"axis", 1}});

OPGRAD_REGISTER_OP(min)
    .Doc("The smallest value along the axes, or NaN if any is. Ties share the gradient equally.")
    .With(Extreme<false>)
    .Example({{"X", {{1.0, 4.0}, {3.0, 2.0}}}}, {{"Out", {1.0, 2.0}}}, {{"axis", 1}});

OPGRAD_REGISTER_OP(any)
    .Doc("Whether any value along the axes is not 0; false where they are empty.")
    .With(Reduction)
    .Accepts(kAnyDType)
    .Body([](const OpContext& op) { return ExtremeTruth("max", op); })
    .NotDifferentiable()
    .Example({{"X", {{true, false}, {false, false}}}}, {{"Out", {true, false}}}, {{"axis", 1}});

OPGRAD_REGISTER_OP(all)
    .Doc("Whether no value along the axes is 0; true where they are empty.")
    .With(Reduction)
    .Accepts(kAnyDType)
    .Body([](const OpContext& op) { return ExtremeTruth("min", op); })
    .NotDifferentiable()
    .Example({{"X", {{true, false}, {true, true}}}}, {{"Out", {false, true}}}, {{"axis", 1}});

}  // namespace opgrad
