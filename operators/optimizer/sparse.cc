// Updates that touch only some rows of a table.

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/optimizer/row_update.h"
#include "opgrad/operators/optimizer/sparse_rows.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// The shapes of the outputs.
std::vector<Shape> CheckRows(const OpInfo& op) {
  const Shape &shape = op.shape("Param"), &index = op.shape("Index");
  OPGRAD_REQUIRE(shape.rank() > 0, op.Describe("Param"), "; a scalar has no rows.");
  OPGRAD_REQUIRE(index.rank() == 1, op.Describe("Index"), "; it must be a vector.");
  Shape rows = shape;
  rows[0] = index[0];
  OPGRAD_REQUIRE(Compatible(op.shape("Rows"), rows), op.Describe("Param"), ", ",
                 op.Describe("Index"), " and ", op.Describe("Rows"), "; Rows must be ", rows, ".");
  OPGRAD_REQUIRE(op.shape("LearningRate").rank() == 0, op.Describe("LearningRate"),
                 "; it must be a scalar.");
  if (op.def().InputIndex("Squares") < 0) return {shape};
  OPGRAD_REQUIRE(Compatible(shape, op.shape("Squares")), op.Describe("Param"), " and ",
                 op.Describe("Squares"), "; they must have one shape.");
  return {shape, shape};
}

template <bool kAdaptive, bool kClipped>
void SparseUpdate(OpBuilder& record) {
  record.Input("Param")
      .Input("Index", kClipped ? DType::kInt64 : kIndices)
      .Input("Rows")
      .Input("LearningRate")
      .Output("ParamOut")
      .Shape(CheckRows);
  if (kAdaptive) {
    record.Input("Squares")
        .Output("SquaresOut")
        .Attr("epsilon", 1e-10, "Keeps the divisor from zero.")
        .Range(0)
        .Domain("Squares", 0.5, 2);
  }
  if (kClipped) record.FastKernel(BindRowUpdate).InPlace("ParamOut", "Param");
  if (kClipped && kAdaptive) record.InPlace("SquaresOut", "Squares");
}

// The indices are checked in a step of their own, which leaves one that cannot fail.
Var Checked(const Var& param, const Var& index) { return Apply("normalize_index", {param, index}); }

Var Clipped(const Var& param, const Var& index) { return Clip(index, 0, param.size(0) - 1); }

}  // namespace

OPGRAD_REGISTER_OP(sparse_sgd)
    .Doc(
        "sgd for the gradient scatter_add(zeros_like(Param), Index, Rows), touching only those "
        "rows.")
    .With(SparseUpdate<false, false>)
    .Body([](Var param, Var index, Var rows, Var rate) {
      return Apply("sparse_sgd_clipped", {param, Checked(param, index), rows, rate});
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
    .With(SparseUpdate<true, false>)
    .Body([](const OpContext& op, Var param, Var index, Var rows, Var rate, Var squares) {
      return ApplyAll("sparse_adagrad_clipped", {param, Checked(param, index), rows, rate, squares},
                      op.attrs());
    })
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

OPGRAD_REGISTER_OP(sparse_sgd_clipped)
    .Doc(
        "`sparse_sgd` with indices as in `scatter_clipped`. It cannot fail, so it may update state "
        "in place.")
    .With(SparseUpdate<false, true>)
    .Body([](Var param, Var index, Var rows, Var rate) {
      return ScatterAdd(param, Clipped(param, index), -rate * rows);
    })
    .Example(
        {{"Param", {1.0, 1.0}}, {"Index", {1, 7}}, {"Rows", {2.0, 3.0}}, {"LearningRate", 0.1}},
        {{"ParamOut", {1.0, 0.5}}})
    .Sample({{"Param", Draw({5, 19})},
             {"Index", {4, 0, -1, 2, 0}},
             {"Rows", Draw({5, 19})},
             {"LearningRate", Draw({})}});

OPGRAD_REGISTER_OP(sparse_adagrad_clipped)
    .Doc(
        "`sparse_adagrad` with indices as in `scatter_clipped`. It cannot fail, so it may update "
        "state in place.")
    .With(SparseUpdate<true, true>)
    .Body([](const OpContext& op, Var param, Var given, Var rows, Var rate, Var squares) {
      const Var index = Clipped(param, given);
      const Var g = MergeRows(param, {index, rows}).rows, added = Square(g);
      const Var divisor = Sqrt(Gather(squares, index) + added) + op.Float("epsilon");
      // The zeros that merging leaves must stay zeros, also without an epsilon.
      const Var change = -rate * g / Where(Equal(divisor, 0), 1, divisor);
      return Vars{ScatterAdd(param, index, change), ScatterAdd(squares, index, added)};
    })
    .Example({{"Param", {1.0, 1.0}},
              {"Index", {1, 7}},
              {"Rows", {1.0, 2.0}},
              {"LearningRate", 0.5},
              {"Squares", {16.0, 16.0}}},
             {{"ParamOut", {1.0, 0.7}}, {"SquaresOut", {16.0, 25.0}}})
    .Sample({{"Param", Draw({5, 19})},
             {"Index", {4, 0, -1, 2, 0}},
             {"Rows", Draw({5, 19})},
             {"LearningRate", Draw({})},
             {"Squares", Draw({5, 19})}});

}  // namespace opgrad
