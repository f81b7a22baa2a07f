#include "opgrad/operators/nn/labels.h"

#include <algorithm>

#include "opgrad/operators/reduce/lines.h"

namespace opgrad {

void LabelAttrs(OpBuilder& record) {
  record
      .OptionalAttr("axis", AttrType::kInt,
                    "The axis of the classes. By default the second, or a vector's only one.")
      .Attr("ignore_index", -100, "A label that stands for no class.");
}

int ClassAxis(const OpInfo& op) {
  const int rank = op.shape("Logits").rank();
  OPGRAD_REQUIRE(rank > 0, op.Describe("Logits"), "; it needs an axis of classes.");
  return op.Given("axis") ? NormalizeAxis(op.Int("axis"), rank) : std::min(rank - 1, 1);
}

Shape LabelShape(const OpInfo& op) {
  const int axis = ClassAxis(op);
  std::vector<int64_t> sizes = op.shape("Logits").vector();
  sizes.erase(sizes.begin() + axis);
  const Shape shape = sizes;
  OPGRAD_REQUIRE(Compatible(shape, op.shape("Label")), op.Describe("Logits"), " and ",
                 op.Describe("Label"), "; with the classes along axis ", axis, ", Label must be ",
                 shape, ".", shape.rank() > 1 ? " If they lie along another, give `axis`." : "");
  const bool has_labels = std::ranges::all_of(sizes, [](int64_t size) { return size > 0; });
  OPGRAD_REQUIRE(!has_labels || op.shape("Logits")[axis] != 0, op.Describe("Logits"),
                 "; it has no classes along axis ", axis, ".");
  return shape;
}

Var LabelMask(const OpInfo& op, const Var& label, const Var& logits) {
  return Apply("label_mask", {label, logits},
               {{"axis", ClassAxis(op)}, {"ignore_index", op.Int("ignore_index")}});
}

Labels::Labels(const KernelContext& k)
    : bytes_(k.Input<std::byte>("Label")),
      dtype_(k.type("Label").dtype),
      classes_(k.shape("Logits")[ClassAxis(k)]),
      ignore_index_(k.Int("ignore_index")) {}

void Labels::Refuse(int64_t position, int64_t label) const {
  Fail("the label at position ", position, " is ", label, "; it must be a class in [0, ", classes_,
       ") or the ignore_index, ", ignore_index_, ".");
}

OPGRAD_REGISTER_OP(label_mask)
    .Doc(
        "Bools in the shape of Logits, whose values are not read: true at each label's class, and "
        "nowhere for an ignored label. Any other label is an error.")
    .Input("Label", kIntegers)
    .Input("Logits", kShapeOnly)
    .Output("Out")
    .With(LabelAttrs)
    .Shape([](const OpInfo& op) {
      LabelShape(op);
      return TensorType{DType::kBool, op.shape("Logits")};
    })
    .Kernel([](const KernelContext& k) -> Call {
      return [labels = Labels(k), lines = Lines::Along(k.shape("Logits"), ClassAxis(k)),
              out = k.Output<bool>("Out")] {
        std::ranges::fill(out, false);
        for (int64_t line = 0; line < lines.count(); ++line) {
          if (const int64_t label = labels[line]; label != Labels::kIgnored) {
            out[lines.Start(line) + label * lines.inner] = true;
          }
        }
      };
    })
    .NotDifferentiable()
    .Example({{"Label", {1, -100}}, {"Logits", {{0.0, 0.0}, {0.0, 0.0}}}},
             {{"Out", {{false, true}, {false, false}}}})
    .Invalid({{"Label", {0, -1}}, {"Logits", Draw({2, 3})}}, {}, "must be a class");

}  // namespace opgrad
