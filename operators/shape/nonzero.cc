#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// The count goes into a static slot, so the planner plans the rest once it is known.
Var TruePlaces(const Var& mask) { return Apply("flatnonzero", {mask, Size(Sum(mask))}); }

Var UnravelledPlaces(const OpContext& op, const Var& mask) {
  Var rest = Apply("flatnonzero", {mask, op.SizesAttr("size")});
  if (mask.rank() == 0) return FillConstant(op.program(), {rest.size(0), 0}, 0, DType::kInt64);
  Vars columns(mask.rank());
  for (int axis = mask.rank() - 1; axis > 0; --axis) {
    const Var size = Maximum(Operand(mask.size(axis)).In(op.program(), DType::kInt64), 1);
    columns[axis] = Remainder(rest, size);
    rest = FloorDivide(rest, size);
  }
  columns[0] = rest;
  return Stack(columns, 1);
}

// Writes the first places of an array of this shape that hold true, a row of indices each. Writing
// every place and keeping some spares a branch that a random mask would defeat.
Call BindPlaces(const KernelContext& k, const Shape& shape) {
  return [shape, mask = k.Input<bool>("Mask"), out = k.Output<int64_t>("Out")] {
    const int64_t last = shape.rank() - 1, length = shape[-1];
    int64_t outer[kMaxRank] = {}, *next = out.begin(), *const end = out.end();
    for (const bool* row = mask.begin(); row != mask.end() && next != end; row += length) {
      int64_t* const first = next;
      for (int64_t i = 0; i < length && next != end; ++i) {
        next[last] = i;
        next += (last + 1) * static_cast<int64_t>(row[i]);
      }
      for (int axis = 0; axis < last; ++axis) {
        for (int64_t* place = first; place != next; place += last + 1) place[axis] = outer[axis];
      }
      for (int axis = shape.rank() - 2; axis >= 0 && ++outer[axis] == shape[axis]; --axis) {
        outer[axis] = 0;
      }
    }
    std::fill(next, end, 0);
  };
}

int64_t CountOf(const OpInfo& op) {
  const Shape size = op.ShapeAttr("size");
  OPGRAD_REQUIRE(size.rank() == 1, "`size` is ", size, "; it must be one size.");
  return size[0];
}

}  // namespace

OPGRAD_REGISTER_OP(flatnonzero)
    .Doc(
        "The first `size` places, in the flattened Mask, that hold true, as int64. If there are "
        "fewer, zeros follow. Unlike NumPy's, its size does not depend on the data.")
    .Input("Mask", DType::kBool)
    .Output("Out")
    .SizesAttr("size", "Size", "The length of the result: one size.")
    .Shape([](const OpInfo& op) { return TensorType{DType::kInt64, {CountOf(op)}}; })
    .Kernel<DType::kInt64>([](const KernelContext& k) {
      return BindPlaces(k, {k.shape("Mask").count()});
    })
    .NotDifferentiable()
    .Example({{"Mask", {false, true, true}}}, {{"Out", {1, 2, 0}}}, {{"size", 3}})
    .Sample({{"Mask", {{true, false}, {true, true}}}}, {{"size", 2}})
    .Invalid({{"Mask", {true}}}, {{"size", {1, 1}}}, "one size");

OPGRAD_REGISTER_OP(argwhere)
    .Doc("`flatnonzero` with an index for each axis of Mask: an int64 matrix [size, rank].")
    .Input("Mask", DType::kBool)
    .Output("Out")
    .SizesAttr("size", "Size", "The number of places: one size.")
    .Shape([](const OpInfo& op) {
      return TensorType{DType::kInt64, {CountOf(op), op.shape("Mask").rank()}};
    })
    .Accepts(DType::kInt64)
    .Body(UnravelledPlaces)
    .FastKernel<DType::kInt64>([](const KernelContext& k) {
      return BindPlaces(k, k.shape("Mask"));
    })
    .NotDifferentiable()
    .Example({{"Mask", {{false, true}, {true, false}}}}, {{"Out", {{0, 1}, {1, 0}, {0, 0}}}},
             {{"size", 3}})
    .Sample({{"Mask",
              {{{true, false, true}, {false, true, true}},
               {{false, false, false}, {true, true, false}}}}},
            {{"size", 5}})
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
      const Var mask = Cast(x, DType::kBool);
      return Apply("argwhere", {mask, Size(Sum(mask))});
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
