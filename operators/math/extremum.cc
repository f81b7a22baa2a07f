#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/kernel/vector_math.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/math/math_loops.h"

namespace opgrad {
namespace {

Vars ShareGradient(Var dy, Var x, Var y, Var x_loses, Var y_loses) {
  const Var share = Where(Equal(x, y), 0.5 * dy, dy);
  return {Where(x_loses, 0, share), Where(y_loses, 0, share)};
}

// With one bound, the body is one loop already.
Loop ClipLoop(const OpInfo& op) {
  return op.Has("Min") && op.Has("Max") ? Loop(vectorized::Clip(op.dtype())) : Loop();
}

}  // namespace

OPGRAD_REGISTER_OP(maximum)
    .Doc("The larger of x and y, or NaN if either is. In a tie, each gets half the gradient.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kAnyDType>([](auto x, auto y) { return x > y || std::isnan(x) ? x : y; })
    .Vectorized(vectorized::Maximum)
    .Gradient([](Var dy, Var, Var x, Var y) { return ShareGradient(dy, x, y, x < y, y < x); })
    .Example({{"X", {1.0, 5.0}}, {"Y", 2.0}}, {{"Out", {2.0, 5.0}}});

OPGRAD_REGISTER_OP(minimum)
    .Doc("The smaller of x and y, or NaN if either is. In a tie, each gets half the gradient.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Elementwise<kAnyDType>([](auto x, auto y) { return x < y || std::isnan(x) ? x : y; })
    .Vectorized(vectorized::Minimum)
    .Gradient([](Var dy, Var, Var x, Var y) { return ShareGradient(dy, x, y, x > y, y > x); })
    .Example({{"X", {1.0, 5.0}}, {"Y", 2.0}}, {{"Out", {1.0, 2.0}}});

OPGRAD_REGISTER_OP(clip)
    .Doc(
        "minimum(maximum(x, min), max), with either bound optional. At a bound, x gets the "
        "gradient.")
    .Input("X")
    .Input("Min", kOptional)
    .Input("Max", kOptional)
    .Output("Out")
    .Accepts(kNumbers)
    .Body([](Var x, Var min, Var max) {
      if (min) x = Maximum(x, min);
      return max ? Minimum(x, max) : x;
    })
    .ElementwiseLoop(kFloats, ClipLoop, Backend::kCpu)
    .Gradient([](Var dy, Var, Var x, Var min, Var max) -> Vars {
      Var dmax;
      if (max) {
        const Var above = (min ? Maximum(x, min) : x) > max;
        dmax = Where(above, dy, 0);
        dy = Where(above, 0, dy);
      }
      if (!min) return {dy, {}, dmax};
      return {Where(x < min, 0, dy), Where(x < min, dy, 0), dmax};
    })
    .Example({{"X", {-2.0, 0.5, 3.0}}, {"Min", 0.0}, {"Max", 1.0}}, {{"Out", {0.0, 0.5, 1.0}}})
    .Sample({{"X", Draw({3, 5})}, {"Max", Draw({5})}})
    .Sample({{"X", Draw({5})}, {"Min", Draw({3, 1})}});

}  // namespace opgrad
