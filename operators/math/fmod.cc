#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/math/math_loops.h"

namespace opgrad {

OPGRAD_REGISTER_OP(fmod)
    .Doc(
        "What is left of x after a division by y that rounds toward 0. It has the sign of x. An "
        "integer divisor of 0 is an error.")
    .Input("X")
    .Input("Y")
    .Output("Out")
    .Accepts(kNumbers)
    .Body([](Var x, Var y) {
      if (IsFloat(x.dtype())) return Where(x < 0, -Remainder(-x, Abs(y)), Remainder(x, Abs(y)));
      // The least integer has no magnitude.
      const Var rest = Remainder(x, y);
      return Where(LogicalAnd(NotEqual(rest, 0), LogicalXor(x < 0, y < 0)), rest - y, rest);
    })
    .ElementwiseLoop(
        kFloats, [](const OpInfo& op) -> Loop { return vectorized::Fmod(op.dtype()); },
        Backend::kCpu)
    .Gradient([](Var dy, Var, Var x, Var y) {
      return Vars{dy, -dy * (Sign(x) * Sign(y) * FloorDivide(Abs(x), Abs(y)))};
    })
    .Domain("Y", 1, 4)
    .Example({{"X", {-9, 9}}, {"Y", {4, -4}}}, {{"Out", {-1, 1}}})
    .Sample({{"X", {-9.5, 9.5, -1.5}}, {"Y", {4.0, -4.0, -2.0}}})
    .Invalid({{"X", 1}, {"Y", 0}}, {}, "by zero");

}  // namespace opgrad
