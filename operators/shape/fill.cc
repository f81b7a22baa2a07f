#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(fill_constant)
    .Doc("A tensor of the given shape, with `value` everywhere.")
    .Output("Out")
    .SizesAttr("shape", "Shape", "The result's shape.")
    .Attr("value", 0.0, "It must fit the dtype.")
    .Attr("dtype", DType::kFloat32, "The result's dtype.")
    .Accepts(kAnyDType)
    .Body([](const OpContext& op) {
      const Var value = op.program().Constant(op.Float("value"), op.DTypeAttr("dtype"));
      return BroadcastTo(value, op.SizesAttr("shape"));
    })
    .NotDifferentiable()
    .Example({}, {{"Out", {{3.5, 3.5}}}}, {{"shape", {1, 2}}, {"value", 3.5}})
    .Invalid({}, {{"shape", {-2}}}, "negative size")
    .Invalid({}, {{"shape", {2}}, {"value", 0.5}, {"dtype", DType::kInt32}}, "cannot hold");

OPGRAD_REGISTER_OP(zeros_like)
    .Doc("Zeros with the shape and dtype of X, whose values are not read.")
    .Input("X", kShapeOnly)
    .Output("Out")
    .Accepts(kAnyDType)
    .Body([](Var x) { return BroadcastLike(x.program().Constant(0, x.dtype()), x); })
    .NotDifferentiable()
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {0.0, 0.0}}});

OPGRAD_REGISTER_OP(ones_like)
    .Doc("Ones with the shape and dtype of X, whose values are not read.")
    .Input("X", kShapeOnly)
    .Output("Out")
    .Accepts(kAnyDType)
    .Body([](Var x) { return BroadcastLike(x.program().Constant(1, x.dtype()), x); })
    .NotDifferentiable()
    .Example({{"X", {3.0, 2.0}}}, {{"Out", {1.0, 1.0}}});

}  // namespace opgrad
