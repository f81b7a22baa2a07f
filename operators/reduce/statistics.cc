// Reductions that are sums of something.

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/fast_fold.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/reduce/reduction.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Var Total(const OpContext& op, const Var& x) {
  return Sum(x, ReducedAxes(op), op.Bool("keepdims"));
}

// The max or min with the reduced axes kept, also where they are empty.
Var KeptExtreme(const OpContext& op, bool largest, const Var& x) {
  return Apply(largest ? "max" : "min", {x},
               {{"axis", ReducedAxes(op)}, {"keepdims", true}, {"allow_empty", true}});
}

Var DropAxes(const OpContext& op, const Var& kept) {
  return op.Bool("keepdims") ? kept : Squeeze(kept, ReducedAxes(op));
}

// x^power for x >= 0, with derivatives of 0 at 0, where the formula's are infinite.
Var PowFlatAtZero(const Var& x, double power) {
  const Var zero = Equal(x, 0), base = Where(zero, 1, x);
  return Where(zero, power > 0 ? 0 : INFINITY, power == 0.5 ? Sqrt(base) : Pow(base, power));
}

// A high power would overflow long before the norm does, so it is taken of x over the magnitude
// that dominates. That scale cancels, and needs no gradient.
Var GeneralNorm(const OpContext& op, const Var& x, double ord) {
  const Var extreme = KeptExtreme(op, ord > 0, Abs(StopGradient(x)));
  const Var scale = Where(LogicalAnd(IsFinite(extreme), extreme > 0), extreme, 1);
  const bool smooth = ord > 0 && std::fmod(ord, 2) == 0;
  const Var powers = smooth ? Pow(x / scale, ord) : PowFlatAtZero(Abs(x / scale), ord);
  return DropAxes(op, scale) * PowFlatAtZero(Total(op, powers), 1 / ord);
}

Var NormOf(const OpContext& op, const Var& x) {
  const double ord = op.Float("ord");
  OPGRAD_REQUIRE(!std::isnan(ord), "ord is NaN; it must be a number or an infinity.");
  if (ord == 2) return PowFlatAtZero(Total(op, Square(x)), 0.5);
  if (ord == 1) return Total(op, Abs(x));
  if (ord == 0) return Total(op, Cast(NotEqual(x, 0), x.dtype()));
  if (std::isfinite(ord)) return GeneralNorm(op, x, ord);
  const Var extreme = DropAxes(op, KeptExtreme(op, ord > 0, Abs(x)));
  return Where(extreme < 0, 0, extreme);  // The largest of nothing.
}

Call BindVectorNorm(const KernelContext& k) {
  if (k.Float("ord") == 1) return BindFastFold(k, Fold::kSumOfMagnitudes);
  const Call squares = k.Float("ord") == 2 ? BindFastFold(k, Fold::kSumOfSquares) : Call();
  if (!squares) return {};
  return [squares, root = vectorized::Sqrt(k.dtype()), out = k.Output<std::byte>("Out"),
          count = k.shape("Out").count()] {
    squares();
    const void* const sums = out.data();
    root(&sums, out.data(), count);
  };
}

// The Euclidean norm's gradient comes from the result, which the body would compute again.
Vars NormGradient(const OpContext& op) {
  if (op.Float("ord") != 2) return GradientOfBody(op);
  const Var y = op.Input("Out"), zero = Equal(y, 0);
  return {op.Input("X") * KeepAxes(op, Where(zero, 0, op.Input("Out@GRAD") / Where(zero, 1, y)))};
}

}  // namespace

OPGRAD_REGISTER_OP(var)
    .Doc(
        "The variance along the axes: sum((x - mean(x))^2) / max(n - ddof, 0) for n elements. It "
        "is centred, so a large mean costs no accuracy.")
    .With(Reduction)
    .Attr("ddof", 0, "What to take off n: 1 for the unbiased estimate.")
    .Body([](const OpContext& op, Var x) {
      // A float32 mean is rounded at the scale of x. The mean of what is left removes that error.
      const Var roughly_centred = x - Mean(StopGradient(x), ReducedAxes(op), true);
      const Var centred = roughly_centred - Mean(roughly_centred, ReducedAxes(op), true);
      const Var count = ReducedCount(op), empty = Equal(count, 0);
      const Var freedom = Maximum(count - static_cast<double>(op.Int("ddof")), 0);
      return Where(empty, NAN, Total(op, Square(centred)) / Where(empty, 1, freedom));
    })
    .Example({{"X", {1.0, 2.0, 3.0, 4.0}}}, {{"Out", 1.25}})
    .With(ReductionSamples)
    .Sample({{"X", Draw({4, 5})}}, {{"axis", 0}, {"ddof", 1}});

OPGRAD_REGISTER_OP(norm)
    .Doc(
        "sum(|x|^ord)^(1 / ord) along the axes. An ord of 0 counts the elements that are not 0, "
        "and inf and -inf give the largest and smallest magnitude. Several axes count as one "
        "vector, as in NumPy's vector_norm. Where the norm is 0, so are its derivatives.")
    .With(Reduction)
    .Attr("ord", 2.0, "The order of the norm.")
    .Body(NormOf)
    .FastKernel(BindVectorNorm)
    .Example({{"X", {3.0, -4.0}}}, {{"Out", 5.0}})
    .With(ReductionSamples)
    .Sample({{"X", Draw({3, 5})}}, {{"axis", 1}, {"ord", 1.0}})
    .Sample({{"X", Draw({3, 5})}}, {{"axis", 0}, {"ord", 4.0}})
    .Sample({{"X", {{0.7, -1.2, 2.0}, {-0.4, 0.9, 1.1}}}}, {{"axis", 1}, {"ord", 1.5}})
    .Sample({{"X", Draw({3, 5}, 0.5, 2)}}, {{"ord", -1.0}, {"keepdims", true}})
    .Sample({{"X", Draw({3, 5})}}, {{"axis", 1}, {"ord", INFINITY}})
    .Sample({{"X", Draw({3, 5})}}, {{"axis", 1}, {"ord", 0.0}});

OPGRAD_REGISTER_OP(norm_grad).Body(NormGradient);

OPGRAD_REGISTER_OP(logsumexp)
    .Doc(
        "log(sum(exp(x))) along the axes, without overflow. Where they are empty or hold only "
        "-inf, it is -inf with a gradient of 0; PyTorch's gradient is NaN.")
    .With(Reduction)
    .Body([](const OpContext& op, Var x) {
      const Var largest = KeptExtreme(op, true, StopGradient(x));
      const Var shift = Where(IsFinite(largest), largest, 0);
      const Var sum = Total(op, Exp(x - shift)), nothing = Equal(sum, 0);
      return Where(nothing, -INFINITY, Log(Where(nothing, 1, sum)) + DropAxes(op, shift));
    })
    .Example({{"X", {1000.0, 1000.0}}}, {{"Out", 1000.693}})
    .With(ReductionSamples);

}  // namespace opgrad
