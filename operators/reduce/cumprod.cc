#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(cumprod)
    .Doc(
        "The running product along the axis, in X's shape. Derivatives of every order hold at "
        "zeros too.")
    .Input("X")
    .Output("Out")
    .RequiredAttr("axis", AttrType::kInt, "The axis to go along.")
    .Attr("reverse", false, "Whether to start from the last element.")
    .Body([](const OpContext& op, Var x) {
      return x *
             Apply("linear_recurrence", {x, ZerosLike(x)}, Attrs(op.attrs()).Set("initial", 1.0));
    })
    .Example({{"X", {2.0, 3.0, 4.0}}}, {{"Out", {2.0, 6.0, 24.0}}}, {{"axis", 0}})
    .Sample({{"X", Draw({2, 5, 3})}}, {{"axis", -2}, {"reverse", true}})
    .Sample({{"X", {2.0, 0.0, -3.0, 0.0}}}, {{"axis", 0}})
    .Invalid({{"X", Draw({3})}}, {{"axis", 1}}, "out of range");

}  // namespace opgrad
