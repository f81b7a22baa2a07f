#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/cross_entropy_kernels.h"
#include "opgrad/operators/nn/labels.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Shape LossShape(const OpInfo& op) {
  const Shape labels = LabelShape(op);
  if (op.Has("Weight")) {
    OPGRAD_REQUIRE(Compatible(op.shape("Weight"), Shape{op.shape("Logits")[ClassAxis(op)]}),
                   op.Describe("Logits"), " and ", op.Describe("Weight"),
                   "; Weight must be a vector with an entry for each class.");
  }
  return op.String("reduction") == "none" ? labels : Shape();
}

// Everything is selected, never multiplied by a mask, since logits may be -inf or, where the label
// is ignored, anything.
Var Definition(const OpContext& op, const Var& logits, const Var& label, Var weight) {
  const int axis = ClassAxis(op);
  const Var is_label = LabelMask(op, label, logits);
  const Var counts = Any(is_label, axis, true);
  const Var surprise = -LogSoftmax(Where(counts, logits, 0), axis);

  Sizes along_classes(logits.rank(), 1);
  along_classes[axis] = logits.size(axis);
  weight = weight ? Reshape(weight, along_classes) : Operand(1).In(op.program(), logits.dtype());
  const Var label_weight = Where(is_label, weight, 0);

  Var terms = label_weight * Where(is_label, surprise, 0);
  if (const double smoothing = op.Float("label_smoothing"); smoothing > 0) {
    terms = (1 - smoothing) * terms +
            Where(counts, smoothing * weight * surprise / logits.size(axis), 0);
  }
  if (op.String("reduction") == "none") return Sum(terms, axis);
  if (op.String("reduction") == "sum") return Sum(terms);
  const Var total_weight = Sum(label_weight), nothing = Equal(total_weight, 0);
  return Where(nothing, 0, Sum(terms) / Where(nothing, 1, total_weight));
}

}  // namespace

OPGRAD_REGISTER_OP(cross_entropy)
    .Doc(
        "-weight[label] * log_softmax(logits)[label]. Label holds class numbers, in the shape of "
        "Logits without the class axis. Smoothing moves that share of the target evenly onto all "
        "classes. An ignored label has loss and gradient 0, whatever its logits. The mean divides "
        "by the sum of the other labels' weights; if that is 0 it is 0, where PyTorch gives NaN.")
    .Input("Logits")
    .Input("Label", kIntegers)
    .Input("Weight", kOptional)
    .Output("Out", kNotInGradient)
    .With(LabelAttrs)
    .Attr("reduction", "mean", "How the labels' losses are combined.")
    .OneOf({"mean", "sum", "none"})
    .Attr("label_smoothing", 0.0, "The share of the target that is spread over all classes.")
    .Range(0, 1)
    .Shape(LossShape)
    .Body(Definition)
    .FastKernel(BindCrossEntropy)
    .Domain("Label", 0, 2)
    .Domain("Weight", 0.5, 2)
    .Example({{"Logits", {{0.0, 1.0}, {2.0, 0.0}}}, {"Label", {1, 0}}}, {{"Out", 0.2200948}})
    .Sample({{"Logits", Draw({4, 37})}, {"Label", {36, 5, 0, 17}}, {"Weight", Draw({37})}},
            {{"ignore_index", 5}, {"label_smoothing", 0.2}})
    .Sample({{"Logits", Draw({2, 3, 19})}, {"Label", Draw({2, 19}, 0, 3)}, {"Weight", Draw({3})}},
            {{"reduction", "none"}, {"ignore_index", 1}, {"label_smoothing", 0.1}})
    .Sample({{"Logits", Draw({2, 3, 10})}, {"Label", Draw({2, 3}, 0, 10)}},
            {{"reduction", "sum"}, {"axis", -1}})
    .Sample({{"Logits", Draw({2, 11, 37})},
             {"Label", Draw({2, 37}, 0, 11)},
             {"Weight", Draw({11})}},
            {{"ignore_index", 1}, {"label_smoothing", 0.1}})
    .Sample({{"Logits", Draw({5})}, {"Label", 3}}, {{"label_smoothing", 1.0}})
    .Sample({{"Logits", Draw({2, 3})}, {"Label", {-100, -100}}})
    .Invalid({{"Logits", Draw({2, 3})}, {"Label", {0, 3}}}, {}, "must be a class")
    .Invalid({{"Logits", Draw({2, 0})}, {"Label", {0, 0}}}, {}, "no classes")
    .Invalid({{"Logits", Draw({2, 3})}, {"Label", {0, 1, 2}}}, {}, "Label must be [2]")
    .Invalid({{"Logits", Draw({2, 3})}, {"Label", {0, 1}}, {"Weight", Draw({2})}}, {},
             "for each class");

OPGRAD_REGISTER_OP(cross_entropy_grad).Body(GradientOfBody).FastKernel(BindCrossEntropyGrad);

}  // namespace opgrad
