#include "opgrad/framework/core/permutation.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/graph/shortcut.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/shape/window.h"

namespace opgrad {
namespace {

// For each axis of the result, the axis of X.
std::vector<int64_t> Permutation(const OpInfo& op) {
  const int rank = op.shape("X").rank();
  std::vector<int64_t> axes;
  if (op.Given("axes")) {
    axes = op.Ints("axes");
  } else {
    for (int axis = rank - 1; axis >= 0; --axis) axes.push_back(axis);
  }
  OPGRAD_REQUIRE(axes.size() == rank, op.Describe("X"), " and `axes` is ", axes,
                 "; it must name each of X's axes once.");
  return NormalizeAxes(axes, rank);
}

Window Transposed(const OpInfo& op) { return Window(op.shape("X")).Transposed(Permutation(op)); }

Shape TransposedShape(const OpInfo& op) {
  Shape shape;
  for (int64_t axis : Permutation(op)) shape.push_back(op.shape("X")[axis]);
  return shape;
}

// The weight in x W^T gets a product as its gradient, which can be made in W's order at no cost.
Var TransposeGradient(const Var& dy, const std::vector<int64_t>& axes) {
  const Var copy = Transpose(dy, axes);
  const std::optional<OpContext> gemm = ProducerOf(dy, "gemm");
  if (!gemm || axes != std::vector<int64_t>{1, 0}) return copy;
  const Var product = Gemm(gemm->Input("Y"), gemm->Input("X"), !gemm->Bool("transpose_y"),
                           !gemm->Bool("transpose_x"));
  return Apply(kShortcutOp, {product, copy, Vars{dy}});
}

}  // namespace

OPGRAD_REGISTER_OP(transpose)
    .Doc("X with its axes in another order: axis i of the result is axis `axes[i]` of X.")
    .Input("X")
    .Output("Out")
    .OptionalAttr("axes", ListOf(AttrType::kInt), "Each of X's axes once. By default, reversed.")
    .Shape(TransposedShape)
    .Kernel<kAnyDType>([](const KernelContext& k) -> Call {
      return WindowKernel(k).Copy(Transposed(k), Window(k.shape("Out")));
    })
    .Windows([](const OpInfo& op) { return std::vector{Transposed(op)}; })
    .Gradient([](const GradContext& op, Var dy) {
      return TransposeGradient(dy, InversePermutation(Permutation(op)));
    })
    .Example({{"X", {{1.0, 2.0, 3.0}, {4.0, 5.0, 6.0}}}},
             {{"Out", {{1.0, 4.0}, {2.0, 5.0}, {3.0, 6.0}}}})
    .Sample({{"X", Draw({2, 3, 4})}}, {{"axes", {-1, 0, -2}}})
    .Sample({{"X", Draw({2, 5, 3, 7})}}, {{"axes", {0, 2, 1, 3}}})
    .Sample({{"X", Draw({67, 9})}})
    .Invalid({{"X", Draw({2, 3})}}, {{"axes", {0}}}, "each of X's axes once")
    .Invalid({{"X", Draw({2, 3})}}, {{"axes", {0, -2}}}, "twice");

}  // namespace opgrad
