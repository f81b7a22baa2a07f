#pragma once

#include "opgrad/framework/graph/apply.h"
#include "opgrad/operators/axes.h"

// Reductions and running totals. docs/operators.md describes each operator.
namespace opgrad {

inline Var Sum(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("sum", {x}, axis.With({{"keepdims", keepdims}}));
}
inline Var Mean(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("mean", {x}, axis.With({{"keepdims", keepdims}}));
}
inline Var Prod(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("prod", {x}, axis.With({{"keepdims", keepdims}}));
}
inline Var Max(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("max", {x}, axis.With({{"keepdims", keepdims}}));
}
inline Var Min(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("min", {x}, axis.With({{"keepdims", keepdims}}));
}
inline Var LogSumExp(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("logsumexp", {x}, axis.With({{"keepdims", keepdims}}));
}
inline Var Any(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("any", {x}, axis.With({{"keepdims", keepdims}}));
}
inline Var All(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("all", {x}, axis.With({{"keepdims", keepdims}}));
}

inline Var Variance(const Operand& x, const Axes& axis = {}, bool keepdims = false,
                    int64_t ddof = 0) {
  return Apply("var", {x}, axis.With({{"keepdims", keepdims}, {"ddof", ddof}}));
}
inline Var Norm(const Operand& x, const Axes& axis = {}, bool keepdims = false, double ord = 2) {
  return Apply("norm", {x}, axis.With({{"keepdims", keepdims}, {"ord", ord}}));
}

inline Var ArgMax(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("argmax", {x}, axis.With({{"keepdims", keepdims}}));
}
inline Var ArgMin(const Operand& x, const Axes& axis = {}, bool keepdims = false) {
  return Apply("argmin", {x}, axis.With({{"keepdims", keepdims}}));
}

inline Var CumSum(const Operand& x, int64_t axis, bool reverse = false) {
  return Apply("cumsum", {x}, {{"axis", axis}, {"reverse", reverse}});
}
inline Var CumProd(const Operand& x, int64_t axis, bool reverse = false) {
  return Apply("cumprod", {x}, {{"axis", axis}, {"reverse", reverse}});
}
inline Var LogCumSumExp(const Operand& x, int64_t axis, bool reverse = false) {
  return Apply("logcumsumexp", {x}, {{"axis", axis}, {"reverse", reverse}});
}

struct TopKResult {
  Var values;
  Var indices;
};
inline TopKResult TopK(const Operand& x, const Size& k, int64_t axis = -1, bool largest = true) {
  const Vars out = ApplyAll("top_k", {x, k}, {{"axis", axis}, {"largest", largest}});
  return {out[0], out[1]};
}

// Undoes a broadcast: sums x down to the shape of `like`.
inline Var SumToLike(const Operand& x, const Operand& like) {
  return Apply("sum_to_like", {x, like});
}

}  // namespace opgrad
