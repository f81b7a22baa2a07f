#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/labels.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(accuracy)
    .Doc(
        "The share of the labels, from 0 to 1, whose class has the first largest logit. Logits and "
        "Label are as for `cross_entropy`. If all labels are ignored, it is 0.")
    .Input("Logits")
    .Input("Label", kIntegers)
    .Output("Out")
    .With(LabelAttrs)
    .Body([](const OpContext& op, Var logits, Var label) {
      const int axis = ClassAxis(op);
      const Var is_label = LabelMask(op, label, logits);
      const Var right = TakeAlongAxis(is_label, ArgMax(logits, axis, true), axis);
      const Var counted = NotEqual(Cast(label, DType::kInt64), op.Int("ignore_index"));
      return Sum(Cast(right, logits.dtype())) / Maximum(Sum(Cast(counted, logits.dtype())), 1);
    })
    .NotDifferentiable()
    .Domain("Label", 0, 2)
    .Example({{"Logits", {{0.0, 1.0}, {2.0, 0.0}, {3.0, 0.0}}}, {"Label", {1, 1, -100}}},
             {{"Out", 0.5}})
    .Sample({{"Logits", Draw({2, 3, 5})}, {"Label", Draw({2, 3}, 0, 5)}}, {{"axis", -1}})
    .Invalid({{"Logits", Draw({2, 3})}, {"Label", {0, 3}}}, {}, "must be a class")
    .Invalid({{"Logits", Draw({2, 3})}, {"Label", {0, 1, 2}}}, {}, "Label must be [2]");

}  // namespace opgrad
