#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/shape/window.h"

namespace opgrad {
namespace {

// The shape that is rolled, and for each of its axes the total shift, in [0, size).
struct Rotation {
  explicit Rotation(const OpInfo& op)
      : shape(op.Given("axis") ? op.shape("X") : Shape{op.shape("X").count()}),
        shifts(shape.rank()) {
    const std::vector<int64_t> given = op.Ints("shift");
    const std::vector<int64_t> axes = op.Given("axis") ? op.Ints("axis") : std::vector<int64_t>{0};
    OPGRAD_REQUIRE(given.size() == axes.size(), "`shift` is ", given,
                   op.Given("axis")
                       ? StrCat(" and `axis` is ", axes, "; each shift needs one axis.")
                       : "; without `axis` it must be one shift.");
    for (size_t i = 0; i < axes.size(); ++i) {
      const int axis = NormalizeAxis(axes[i], shape.rank());
      const int64_t size = shape[axis];
      if (size <= 0) continue;
      const int64_t part = given[i] % size;
      const int64_t total = shifts[axis] + (part > 0 ? part - size : part);
      shifts[axis] = total < 0 ? total + size : total;
    }
  }

  Shape shape;
  std::vector<int64_t> shifts;
};

}  // namespace

OPGRAD_REGISTER_OP(roll)
    .Doc(
        "X with its elements moved `shift` places along an axis. Those that leave one end come "
        "back at the other.")
    .Input("X")
    .Output("Out")
    .RequiredAttr("shift", ListOf(AttrType::kInt), "Positive is toward the end.")
    .OptionalAttr("axis", ListOf(AttrType::kInt),
                  "One for each shift; repeats add up. By default, the flattened data is rolled.")
    .Accepts(kAnyDType)
    .Shape([](const OpInfo& op) {
      const Rotation checked(op);
      return op.shape("X");
    })
    .Body([](const OpContext& op, Var x) {
      const Rotation rotation(op);
      Var rolled = Reshape(x, ToSizes(rotation.shape.vector()));
      for (int axis = 0; axis < rolled.rank(); ++axis) {
        const int64_t shift = rotation.shifts[axis];
        if (shift == 0) continue;
        const Vars parts = SplitSizes(rolled, {rotation.shape[axis] - shift, shift}, axis);
        rolled = Concat({parts[1], parts[0]}, axis);
      }
      return Reshape(rolled, x.sizes());
    })
    .FastKernel<kAnyDType>([](const KernelContext& k) -> Call {
      const Rotation rotation(k);
      std::vector<std::vector<Stretch>> axes;
      for (int axis = 0; axis < rotation.shape.rank(); ++axis) {
        const int64_t shift = rotation.shifts[axis], rest = rotation.shape[axis] - shift;
        axes.push_back({{rest, shift}, {0, rest}});
      }
      return WindowKernel(k).Assemble(Window(rotation.shape), axes);
    })
    .Gradient([](const GradContext& op, Var dy) {
      // -2^63 has no negative, so it is undone in two rolls.
      std::vector<int64_t> back, further;
      for (int64_t shift : op.Ints("shift")) {
        back.push_back(-std::max(shift, -INT64_MAX));
        further.push_back(shift == INT64_MIN ? 1 : 0);
      }
      const Axes axes = op.Given("axis") ? Axes(op.Ints("axis")) : Axes();
      const Var dx = Roll(dy, back, axes);
      return std::ranges::count(further, 1) == 0 ? dx : Roll(dx, further, axes);
    })
    .Example({{"X", {{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}}},
             {{"Out", {{6.0, 1.0, 2.0}, {3.0, 4.0, 5.0}}}}, {{"shift", 1}})
    .Sample({{"X", Draw({3, 2, 5})}}, {{"shift", {1, -7, 4}}, {"axis", {0, -1, 2}}})
    .Sample({{"X", Draw({5})}}, {{"shift", INT64_MIN}, {"axis", -1}})
    .Invalid({{"X", Draw({3})}}, {{"shift", {1, 2}}, {"axis", 0}}, "one axis")
    .Invalid({{"X", Draw({3})}}, {{"shift", 1}, {"axis", 1}}, "out of range");

}  // namespace opgrad
