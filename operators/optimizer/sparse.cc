// Updates that touch only some rows of a table.

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/optimizer/sparse_rows.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

void CheckRows(const OpInfo& op) {
  const Shape &shape = op.shape("Param"), &index = op.shape("Index");
  OPGRAD_REQUIRE(shape.rank() > 0, op.Describe("Param"), "; a scalar has no rows.");
  OPGRAD_REQUIRE(index.rank() == 1, op.Describe("Index"), "; it must be a vector.");
  Shape rows = shape;
  rows[0] = index[0];
  OPGRAD_REQUIRE(Compatible(op.shape("Rows"), rows), op.Describe("Param"), ", ",
                 op.Describe("Index"), " and ", op.Describe("Rows"), "; Rows must be ", rows, ".");
  OPGRAD_REQUIRE(op.shape("LearningRate").rank() == 0, op.Describe("LearningRate"),
                 "; it must be a scalar.");
}

void SparseUpdate(OpBuilder& record) {
  record.Input("Param")
      .Input("Index", kIndices)
      .Input("Rows")
      .Input("LearningRate")
      .Output("ParamOut");
}

}  // namespace

OPGRAD_REGISTER_OP(sparse_sgd)
    .Doc(
        "sgd for the gradient scatter_add(zeros_like(Param), Index, Rows), touching only those "
        "rows.")
    .With(SparseUpdate)
    .Body([](const OpContext& op, Var param, Var index, Var rows, Var rate) {
      CheckRows(op);
      return ScatterAdd(param, index, -rate * rows);
    })
    .Example(
        {{"Param", {1.0, 1.0}}, {"Index", {1, 1}}, {"Rows", {2.0, 3.0}}, {"LearningRate", 0.1}},
        {{"ParamOut", {1.0, 0.5}}})
    .Invalid(
        {{"Param", {1.0, 1.0}}, {"Index", {0, 2}}, {"Rows", {2.0, 3.0}}, {"LearningRate", 0.1}}, {},
        "out of range");

OPGRAD_REGISTER_OP(sparse_adagrad)
    .Doc(
        "adagrad for the gradient scatter_add(zeros_like(Param), Index, Rows), touching only those "
        "rows.")
    .With(SparseUpdate)
    .Input("Squares")
    .Output("SquaresOut")
    .Attr("epsilon", 1e-10, "Keeps the divisor from zero.")
    .Range(0)
    .Body([](const OpContext& op, Var param, Var index, Var rows, Var rate, Var squares) {
      CheckRows(op);
      OPGRAD_REQUIRE(Compatible(param.shape(), squares.shape()), op.Describe("Param"), " and ",
                     op.Describe("Squares"), "; they must have one shape.");
      const Var g = MergeRows(param, {index, rows}).rows, added = Square(g);
      const Var divisor = Sqrt(Gather(squares, index) + added) + op.Float("epsilon");
      // The zeros that merging leaves must stay zeros, also without an epsilon.
      const Var change = -rate * g / Where(Equal(divisor, 0), 1, divisor);
      return Vars{ScatterAdd(param, index, change), ScatterAdd(squares, index, added)};
    })
    .Domain("Squares", 0.5, 2)
    .Example({{"Param", {1.0, 1.0}},
              {"Index", {1, 1}},
              {"Rows", {1.0, 2.0}},
              {"LearningRate", 0.5},
              {"Squares", {16.0, 16.0}}},
             {{"ParamOut", {1.0, 0.7}}, {"SquaresOut", {16.0, 25.0}}})
    .Sample({{"Param", Draw({5, 3})},
             {"Index", {4, 0, -1}},
             {"Rows", Draw({3, 3})},
             {"LearningRate", Draw({})},
             {"Squares", Draw({5, 3})}});

}  // namespace opgrad
