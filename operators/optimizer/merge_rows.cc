#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/optimizer/first_occurrence.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {

OPGRAD_REGISTER_OP(first_occurrence)
    .Doc("For each element of the vector X, the position of the first that equals it, as int64.")
    .Input("X")
    .Output("Out")
    .Shape([](const OpInfo& op) {
      OPGRAD_REQUIRE(op.shape("X").rank() == 1, op.Describe("X"), "; it must be a vector.");
      return TensorType{DType::kInt64, op.shape("X")};
    })
    .Kernel<kIndices>([]<typename T>(const KernelContext& k) -> Call {
      return [firsts = FirstOccurrences(k, k.shape("X").count()), x = k.Input<T>("X"),
              out = k.Output<int64_t>("Out")] { firsts.Find(x.data(), out.data()); };
    })
    .NotDifferentiable()
    .Example({{"X", {7, 3, 7, 7}}}, {{"Out", {0, 1, 0, 0}}})
    .Invalid({{"X", 7}}, {}, "must be a vector");

OPGRAD_REGISTER_OP(merge_rows)
    .Doc(
        "Of the Rows whose Index names one row of X, the first becomes their sum and the others "
        "zeros, so no size depends on data. Index is a vector, and X's values are not read.")
    .Input("X", kShapeOnly)
    .Input("Index", kIndices)
    .Input("Rows")
    .Output("Out")
    .Body([](Var x, Var index, Var rows) {
      const Var first = Apply("first_occurrence", {Apply("normalize_index", {x, index})});
      return ScatterAdd(ZerosLike(rows), first, rows);
    })
    .Example({{"X", Draw({9})}, {"Index", {8, 3, -1}}, {"Rows", {1.0, 5.0, 2.0}}},
             {{"Out", {3.0, 5.0, 0.0}}})
    .Sample({{"X", Draw({5, 3})}, {"Index", {4, 0, 4, 4}}, {"Rows", Draw({4, 3})}});

}  // namespace opgrad
