#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"

namespace opgrad {
namespace {

// Newton's method on w + log(w) = log(x), which from this start has converged after six steps.
double LambertW(double x) {
  if (x < 0) return NAN;
  if (x == 0 || std::isinf(x)) return x;
  double w = std::log1p(x);
  for (int step = 0; step < 6; ++step) w *= (1 + std::log(x / w)) / (1 + w);
  return w;
}

}  // namespace

OPGRAD_REGISTER_OP(lambert_w)
    .Doc("The w for which w * exp(w) = x, element by element. NaN where x is negative.")
    .Input("X")
    .Output("Out")
    .Elementwise([]<typename T>(T x) { return static_cast<T>(LambertW(x)); })
    .Gradient([](Var dw, Var w, Var x) { return dw / (x + Exp(w)); })
    .Domain("X", 0.1, 20)
    .Example({{"X", {0.0, 1.0, 10.0}}}, {{"Out", {0.0, 0.567143, 1.745528}}});

}  // namespace opgrad
