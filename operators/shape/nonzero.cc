#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// The count goes into a static slot, so the planner plans the rest once it is known.
Var TruePlaces(const Var& mask) { return Apply("flatnonzero", {mask, Size(Sum(mask))}); }

}  // namespace

OPGRAD_REGISTER_OP(flatnonzero)
    .Doc(
        "The first `size` places, in the flattened Mask, that hold true, as int64. If there are "
        "fewer, zeros follow. Unlike NumPy's, its size does not depend on the data.")
    .Input("Mask", DType::kBool)
    .Output("Out")
    .SizesAttr("size", "Size", "The length of the result: one size.")
    .Shape([](const OpInfo& op) {
      const Shape size = op.ShapeAttr("size");
      OPGRAD_REQUIRE(size.rank() == 1, "`size` is ", size, "; it must be one size.");
      return TensorType{DType::kInt64, size};
    })
    .Kernel<DType::kInt64>([](const KernelContext& k) -> Call {
      return [mask = k.Input<bool>("Mask"), out = k.Output<int64_t>("Out")] {
        const bool* holds = mask.data();
        int64_t *next = out.begin(), *end = out.end();
        // Writing every place and keeping some spares a branch that a random mask would defeat.
        for (int64_t i = 0, count = mask.size(); i < count && next != end; ++i) {
          *next = i;
          next += holds[i] ? 1 : 0;
        }
        std::fill(next, end, 0);
      };
    })
    .NotDifferentiable()
    .Example({{"Mask", {false, true, true}}}, {{"Out", {1, 2, 0}}}, {{"size", 3}})
    .Sample({{"Mask", {{true, false}, {true, true}}}}, {{"size", 2}})
    .Invalid({{"Mask", {true}}}, {{"size", {1, 1}}}, "one size");

OPGRAD_REGISTER_OP(nonzero)
    .Doc(
        "The indices of the elements of X that are not 0, in row-major order, as an int64 matrix "
        "[count, rank]: PyTorch's nonzero, and NumPy's argwhere. NaN is not 0. The count depends "
        "on the data, so what follows is planned anew for each count.")
    .Input("X")
    .Output("Out")
    .Accepts(kAnyDType)
    .Body([](Var x) {
      Var rest = TruePlaces(Cast(x, DType::kBool));
      if (x.rank() == 0) return FillConstant(x.program(), {rest.size(0), 0}, 0, DType::kInt64);
      Vars columns(x.rank());
      for (int axis = x.rank() - 1; axis > 0; --axis) {
        columns[axis] = Remainder(rest, x.size(axis));
        rest = FloorDivide(rest, x.size(axis));
      }
      columns[0] = rest;
      return Stack(columns, 1);
    })
    .NotDifferentiable()
    .Example({{"X", {{0.0, 5.0}, {7.0, 0.0}}}}, {{"Out", {{0, 1}, {1, 0}}}})
    .Sample({{"X", Draw({2, 3, 2})}});

OPGRAD_REGISTER_OP(masked_select)
    .Doc(
        "The elements of X where Mask is true, in row-major order, as a vector. The two broadcast. "
        "The length depends on the data, so what follows is planned anew for each length.")
    .Input("X")
    .Input("Mask", DType::kBool)
    .Output("Out")
    .Accepts(kAnyDType)
    .Body([](const OpContext& op, Var x, Var mask) {
      OPGRAD_REQUIRE(CanBroadcast(x.shape(), mask.shape()), op.Describe("X"), " and ",
                     op.Describe("Mask"), "; they must broadcast.");
      const Var both = Where(mask, x, x);  // Only its shape is read.
      return Gather(Flatten(BroadcastLike(x, both)), TruePlaces(BroadcastLike(mask, both)));
    })
    .Example({{"X", {1.0, 2.0, 3.0}}, {"Mask", {true, false, true}}}, {{"Out", {1.0, 3.0}}})
    .Sample({{"X", Draw({2, 1, 3})}, {"Mask", {{true, false, true}, {false, false, true}}}})
    .Invalid({{"X", Draw({3})}, {"Mask", {true, false}}}, {}, "must broadcast");

}  // namespace opgrad
