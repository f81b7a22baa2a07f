#include "opgrad/operators/linalg/linalg.h"

#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

Var Scaled(const Var& x, double factor) { return factor == 1 ? x : x * factor; }

Var GemmOf(Call& n) {
  RequireRank(n[1], 2, 2);
  const double alpha = n.Float("alpha", 1), beta = n.Float("beta", 1);
  const bool is_vector = n[0].rank() == 1;
  Var y = Gemm(is_vector ? Unsqueeze(n[0], 0) : n[0], n[1], n.Bool("transA") && !is_vector,
               n.Bool("transB"));
  y = Scaled(is_vector ? Squeeze(y, 0) : y, alpha);
  return n.Has(2) && beta != 0 ? y + Scaled(n[2], beta) : y;
}

// Each row meets every group, since picking the groups' matrices first would copy one for each row.
Var GroupedProduct(Call& n) {
  RequireRank(n[0], 2, 2);
  RequireRank(n[1], 3, 3);
  RequireRank(n[2], 2, 2);
  const Var all = Gemm(n[0], n[1], false, n.Bool("transB"));
  const Var group = As(n[2], DType::kInt64);
  const Var y =
      Gather(Flatten(all, 0, 1), group * n[0].size(0) + Unsqueeze(Places(n, n[0].size(0)), 1));
  return n.Has(3) ? y + Gather(n[3], group) : y;
}

const Converters kProducts = {
    {"Det", 1, "det"},
    {"Einsum", kAnyNumber, "equation",
     [](Call& n) { return Einsum(n.Attr("equation", NodeAttr::kString).strings[0], n.Tensors()); }},
    {"Gemm", 3, "alpha beta broadcast transA transB", GemmOf},
    {"GroupedMatMul", 4, "transB", GroupedProduct},
    {"MatMul", 2, "matmul"},
};

}  // namespace
}  // namespace opgrad::onnx
