#pragma once

#include "opgrad/framework/graph/apply.h"

// Matrix products and determinants. docs/operators.md describes each operator.
namespace opgrad {

inline Var MatMul(const Operand& x, const Operand& y) { return Apply("matmul", {x, y}); }

// MatMul for matrices and stacks of them, either of which may be read transposed at no cost.
inline Var Gemm(const Operand& x, const Operand& y, bool transpose_x = false,
                bool transpose_y = false) {
  return Apply("gemm", {x, y}, {{"transpose_x", transpose_x}, {"transpose_y", transpose_y}});
}

inline Var Bmm(const Operand& x, const Operand& y) { return Apply("bmm", {x, y}); }

inline Var AddMm(const Operand& input, const Operand& x, const Operand& y, double beta = 1,
                 double alpha = 1) {
  return Apply("addmm", {input, x, y}, {{"beta", beta}, {"alpha", alpha}});
}

inline Var Einsum(std::string_view subscripts, const Operands& xs) {
  return Apply("einsum", {xs}, {{"subscripts", subscripts}});
}

inline Var Det(const Operand& x) { return Apply("det", {x}); }

}  // namespace opgrad
