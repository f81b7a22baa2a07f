#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/shape/window.h"

namespace opgrad {
namespace {

bool IsConstant(const OpInfo& op) { return op.String("mode") == "constant"; }

Shape PaddedShape(const OpInfo& op) {
  Shape shape = op.shape("X");
  const Shape before = op.ShapeAttr("before"), after = op.ShapeAttr("after");
  OPGRAD_REQUIRE(before.rank() == shape.rank() && after.rank() == shape.rank(), op.Describe("X"),
                 ", `before` is ", before, " and `after` is ", after,
                 "; both need an entry for each axis.");
  if (IsConstant(op)) Tensor::Of(op.Float("value"), op.dtype());  // Refuses one that does not fit.
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t added = AddSizes(before[axis], after[axis]);
    OPGRAD_REQUIRE(IsConstant(op) || shape[axis] != 0 || added <= 0, op.Describe("X"), "; axis ",
                   axis, " is empty, so it can only be padded with a constant.");
    shape[axis] = AddSizes(shape[axis], added);
  }
  return shape;
}

// An axis that is padded, or may turn out to be.
struct Margins {
  int axis;
  Size before, size, after;
};

std::vector<Margins> PaddedAxes(const OpContext& op) {
  const Sizes before = op.SizesAttr("before"), after = op.SizesAttr("after");
  const auto is_zero = [](const Size& size) { return size.known() && size.value() == 0; };
  std::vector<Margins> axes;
  for (int axis = 0; axis < before.size(); ++axis) {
    if (is_zero(before[axis]) && is_zero(after[axis])) continue;
    axes.push_back({axis, before[axis], op.Input("X").size(axis), after[axis]});
  }
  return axes;
}

// For each place along a padded axis, the place in X that it repeats.
Var Sources(const OpContext& op, const Margins& margins) {
  const Var places = Arange(op.program(), -margins.before, margins.size + margins.after);
  const Var last = Operand(margins.size - 1).In(op.program(), DType::kInt64);
  if (op.String("mode") == "edge") return Clip(places, 0, last);
  const Var period = Maximum(2 * last, 1), phase = Remainder(places, period);
  return Minimum(phase, period - phase);
}

Var PadAxis(const OpContext& op, const Var& x, const Margins& margins) {
  if (!IsConstant(op)) return Gather(x, Sources(op, margins), margins.axis);
  const auto margin = [&](const Size& width) {
    Sizes shape = x.sizes();
    shape[margins.axis] = width;
    return FillConstant(op.program(), shape, op.Float("value"), x.dtype());
  };
  return Concat({margin(margins.before), x, margin(margins.after)}, margins.axis);
}

Call BindConstant(const KernelContext& k) {
  const Shape before = k.ShapeAttr("before");
  Window inside(k.shape("Out"));
  for (int axis = 0; axis < before.rank(); ++axis) {
    inside = inside.Narrow(axis, before[axis], k.shape("X")[axis]);
  }
  return WindowKernel(k).Embed(inside, k.Float("value"));
}

// Declines a margin that takes more than one reflection, and a great many blocks.
Call BindRepeating(const KernelContext& k) {
  constexpr int kMostPaddedAxes = 4;
  const Shape before = k.ShapeAttr("before"), after = k.ShapeAttr("after"), &x = k.shape("X");
  const int64_t mirror = k.String("mode") == "reflect" ? 1 : 0;
  std::vector<std::vector<Stretch>> axes;
  for (int axis = 0, padded = 0; axis < x.rank(); ++axis) {
    const int64_t widest = std::max(before[axis], after[axis]);
    if (mirror * widest >= x[axis] || (widest > 0 && ++padded > kMostPaddedAxes)) return {};
    axes.push_back({{mirror * before[axis], before[axis], -mirror},
                    {0, x[axis]},
                    {x[axis] - 1 - mirror, after[axis], -mirror}});
  }
  return WindowKernel(k).Assemble(Window(x), axes);
}

Var PadGradient(const GradContext& op) {
  Var dy = op.Grad("Out");
  std::vector<int64_t> axes;
  Sizes starts, stops;
  for (const Margins& margins : PaddedAxes(op)) {
    if (IsConstant(op)) {
      axes.push_back(margins.axis);
      starts.push_back(margins.before);
      stops.push_back(margins.before + margins.size);
    } else {
      Sizes shape = dy.sizes();
      shape[margins.axis] = margins.size;
      const Var zeros = FillConstant(op.program(), shape, 0, dy.dtype());
      dy = ScatterAdd(zeros, Sources(op, margins), dy, margins.axis);
    }
  }
  if (!axes.empty()) dy = Slice(dy, axes, starts, stops);
  return Reshape(dy, op.Input("X").sizes());
}

}  // namespace

OPGRAD_REGISTER_OP(pad)
    .Doc(
        "X with more places at both ends of each axis. They hold `value`; or in mode \"edge\" the "
        "nearest element; or in mode \"reflect\" X's mirror image about that element, repeated as "
        "often as needed.")
    .Input("X")
    .Output("Out")
    .SizesAttr("before", "Before", "For each axis, how many places go before X.")
    .SizesAttr("after", "After", "For each axis, how many places go after X.")
    .Attr("mode", "constant", "What the new places hold.")
    .OneOf({"constant", "reflect", "edge"})
    .Attr("value", 0.0, "For mode \"constant\". It must fit the dtype.")
    .Accepts(kAnyDType)
    .Shape(&PaddedShape)
    .Body([](const OpContext& op, Var x) {
      for (const Margins& margins : PaddedAxes(op)) x = PadAxis(op, x, margins);
      return x;
    })
    .FastKernel<kAnyDType>([](const KernelContext& k) {
      return IsConstant(k) ? BindConstant(k) : BindRepeating(k);
    })
    .Gradient(&PadGradient)
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {0.0, 1.0, 2.0, 0.0, 0.0}}},
             {{"before", {1}}, {"after", {2}}})
    .Example({{"X", {1.0, 2.0, 3.0}}}, {{"Out", {2.0, 1.0, 2.0, 3.0, 2.0, 1.0}}},
             {{"before", {1}}, {"after", {2}}, {"mode", "reflect"}})
    .Sample({{"X", Draw({2, 3, 4})}}, {{"before", {1, 0, 2}}, {"after", {0, 3, 1}}, {"value", 1.0}})
    .Sample({{"X", Draw({3, 4})}}, {{"before", {2, 1}}, {"after", {1, 3}}, {"mode", "reflect"}})
    .Sample({{"X", Draw({1, 3})}}, {{"before", {2, 7}}, {"after", {1, 4}}, {"mode", "reflect"}})
    .Sample({{"X", Draw({2, 3})}}, {{"before", {2, 0}}, {"after", {1, 4}}, {"mode", "edge"}})
    .Invalid({{"X", Draw({2})}}, {{"before", {-1}}, {"after", {0}}}, "negative size")
    .Invalid({{"X", Draw({2, 2})}}, {{"before", {1}}, {"after", {1}}}, "each axis")
    .Invalid({{"X", Draw({0})}}, {{"before", {1}}, {"after", {1}}, {"mode", "edge"}}, "is empty");

}  // namespace opgrad
