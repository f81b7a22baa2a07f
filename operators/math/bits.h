#pragma once

#include "opgrad/framework/graph/apply.h"

// The bits of numbers, element by element. docs/operators.md describes each operator.
namespace opgrad {

inline Var BitwiseAnd(const Operand& x, const Operand& y) { return Apply("bitwise_and", {x, y}); }
inline Var BitwiseOr(const Operand& x, const Operand& y) { return Apply("bitwise_or", {x, y}); }
inline Var BitwiseXor(const Operand& x, const Operand& y) { return Apply("bitwise_xor", {x, y}); }
inline Var LeftShift(const Operand& x, const Operand& y) { return Apply("left_shift", {x, y}); }
inline Var RightShift(const Operand& x, const Operand& y) { return Apply("right_shift", {x, y}); }

inline Var BitCast(const Operand& x, DType dtype) {
  return Apply("bit_cast", {x}, {{"dtype", dtype}});
}

// `format` is a name such as "float16" or "bfloat16".
inline Var RoundToFormat(const Operand& x, std::string_view format) {
  return Apply("round_to_format", {x}, {{"format", format}});
}

}  // namespace opgrad
