#pragma once

#include <optional>

#include "opgrad/framework/graph/apply.h"

// Gradients of a large table that are zero but for a few rows.
namespace opgrad {

// Stands for ScatterAdd(ZerosLike(table), index, rows). An optimizer that replaces the table by
// ScatterAdd(table, index, change) touches only these rows.
struct SparseRows {
  Var index;  // [N]. Entries may repeat, and are not checked yet.
  Var rows;   // [N, the table's other sizes...]
};

// The rows of `gradient` if it is made of gather's gradients along the first axis, by sums and by
// scaling with scalars. Ops that read them in its place never compute `gradient` itself. Otherwise
// returns nothing, and leaves the program unchanged.
std::optional<SparseRows> FindSparseRows(const Var& gradient);

// The same gradient with each row's sum in its first entry, and zeros in its others. Anything that
// is not linear in the rows needs that. Only the table's shape is read.
inline SparseRows MergeRows(const Operand& table, const SparseRows& sparse) {
  return {sparse.index, Apply("merge_rows", {table, sparse.index, sparse.rows})};
}

}  // namespace opgrad
