#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/shape/window.h"

namespace opgrad {
namespace {

// Puts ones in front of the shorter of the two.
template <typename T>
void Align(std::vector<T>& a, std::vector<T>& b) {
  const size_t rank = std::max(a.size(), b.size());
  a.insert(a.begin(), rank - a.size(), 1);
  b.insert(b.begin(), rank - b.size(), 1);
}

// One copy, with an axis that does not move in X before each axis that is repeated.
Call BindTile(const KernelContext& k) {
  std::vector<int64_t> shape = k.shape("X").vector(), reps = k.Ints("reps");
  Align(shape, reps);
  if (shape.size() + reps.size() - std::ranges::count(reps, 1) > kMaxRank) return {};
  Shape once, repeated;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (reps[axis] != 1) once.push_back(1), repeated.push_back(reps[axis]);
    once.push_back(shape[axis]), repeated.push_back(shape[axis]);
  }
  Window from(repeated);
  from.strides = BroadcastStrides(once, repeated);
  return WindowKernel(k).Copy(from, Window(repeated));
}

}  // namespace

OPGRAD_REGISTER_OP(tile)
    .Doc(
        "X, repeated whole `reps[i]` times along axis i. If X's rank and the length of `reps` "
        "differ, the shorter gets ones in front.")
    .Input("X")
    .Output("Out")
    .SizesAttr("reps", "Reps", "How many copies go along each axis.")
    .Accepts(kAnyDType)
    .Shape([](const OpInfo& op) {
      std::vector<int64_t> shape = op.shape("X").vector(), reps = op.ShapeAttr("reps").vector();
      Align(shape, reps);
      std::ranges::transform(shape, reps, shape.begin(), MultiplySizes);
      return Shape(shape);
    })
    .Body([](const OpContext& op, Var x) {
      Sizes shape = x.sizes(), reps = op.SizesAttr("reps");
      Align(shape, reps);
      // One axis at a time needs rank 3, where all at once would double the rank.
      Size inner = 1;
      for (size_t axis = shape.size(); axis-- > 0;) {
        inner = inner * shape[axis];
        if (reps[axis].known() && reps[axis].value() == 1) continue;
        Size outer = 1;
        for (size_t before = 0; before < axis; ++before) outer = outer * shape[before];
        x = BroadcastTo(Reshape(x, {outer, 1, inner}), {outer, reps[axis], inner});
        shape[axis] = shape[axis] * reps[axis];
        inner = inner * reps[axis];
      }
      return Reshape(x, shape);
    })
    .FastKernel<kAnyDType>(&BindTile)
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {1.0, 2.0, 1.0, 2.0}}}, {{"reps", {2}}})
    .Sample({{"X", Draw({2, 3})}}, {{"reps", {2, 3, 1}}})
    .Sample({{"X", Draw({2, 3, 2})}}, {{"reps", {2, 3}}})
    .Sample({{"X", Draw({2, 3})}}, {{"reps", {0, 2}}})
    .Invalid({{"X", Draw({2})}}, {{"reps", {-1}}}, "negative size");

OPGRAD_REGISTER_OP(meshgrid)
    .Doc(
        "A grid with an axis for each vector or scalar of X. Result i has the grid's shape, and "
        "holds the values of input i along axis i.")
    .Input("X", kDuplicable)
    .Output("Out", kDuplicable)
    .Attr("indexing", "ij", "\"xy\", which is NumPy's default, swaps the first two axes.")
    .OneOf({"ij", "xy"})
    .Accepts(kAnyDType)
    .Body([](const OpContext& op) {
      Vars grids = op.Inputs("X");
      const bool swapped = op.String("indexing") == "xy" && grids.size() > 1;
      const auto axis_of = [&](int i) { return swapped && i < 2 ? 1 - i : i; };
      Sizes shape(grids.size(), 1);
      for (int i = 0; i < grids.size(); ++i) {
        OPGRAD_REQUIRE(grids[i].rank() <= 1, op.Describe("X", i),
                       "; it must be a vector or a scalar.");
        shape[axis_of(i)] = grids[i].count();
      }
      for (int i = 0; i < grids.size(); ++i) {
        Sizes line(grids.size(), 1);
        line[axis_of(i)] = shape[axis_of(i)];
        grids[i] = BroadcastTo(Reshape(grids[i], line), shape);
      }
      return grids;
    })
    .Example({{"X", {1.0, 2.0}}, {"X", {3.0, 4.0}}},
             {{"Out", {{1.0, 1.0}, {2.0, 2.0}}}, {"Out", {{3.0, 4.0}, {3.0, 4.0}}}})
    .Sample({{"X", Draw({2})}, {"X", Draw({3})}, {"X", Draw({})}}, {{"indexing", "xy"}})
    .Invalid({{"X", Draw({2, 2})}}, {}, "a vector or a scalar");

}  // namespace opgrad
