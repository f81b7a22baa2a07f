#include "opgrad/operators/linalg/linalg.h"

#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

Var Scaled(const Var& x, double factor) { return factor == 1 ? x : x * factor; }

Var GemmOf(Call& n) {
  RequireRank(n[0], 2, 2);
  RequireRank(n[1], 2, 2);
  const Var product =
      Scaled(Gemm(n[0], n[1], n.Bool("transA"), n.Bool("transB")), n.Float("alpha", 1));
  const double beta = n.Float("beta", 1);
  return n.Has(2) && beta != 0 ? product + Scaled(n[2], beta) : product;
}

const Converters kProducts = {
    {"Einsum", kAnyNumber, "equation",
     [](Call& n) { return Einsum(n.Attr("equation", NodeAttr::kString).strings[0], n.Tensors()); }},
    {"Gemm", 3, "alpha beta broadcast transA transB", GemmOf},
    {"MatMul", 2, "matmul"},
};

}  // namespace
}  // namespace opgrad::onnx
