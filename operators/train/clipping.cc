#include "opgrad/operators/train/clipping.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/optimizer/sparse_rows.h"
#include "opgrad/operators/reduce/reduce.h"

namespace opgrad {

Var GlobalNorm(const Vars& gradients) {
  Vars squares;
  for (const Var& gradient : gradients) {
    if (!gradient) continue;
    const std::optional<SparseRows> sparse = FindSparseRows(gradient);
    const Var values = sparse ? MergeRows(gradient, *sparse).rows : gradient;
    squares.push_back(Cast(Sum(Square(values)), DType::kFloat64));
  }
  OPGRAD_REQUIRE(!squares.empty(), "a global norm needs at least one gradient.");
  return Sqrt(AddN(squares));
}

Vars ClipByGlobalNorm(const Vars& gradients, double max_norm) {
  OPGRAD_REQUIRE(max_norm > 0, "the largest gradient norm is ", max_norm, "; it must be above 0.");
  const Var scale = Minimum(max_norm / (GlobalNorm(gradients) + 1e-6), 1);
  Vars clipped;
  for (const Var& gradient : gradients) {
    clipped.push_back(gradient ? gradient * Cast(scale, gradient.dtype()) : gradient);
  }
  return clipped;
}

}  // namespace opgrad
