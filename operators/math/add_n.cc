#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Var AddUp(const Vars& terms) {
  Var sum;
  for (const Var& term : terms) sum = sum ? sum + term : term;
  return sum;
}

// A weight that each step of a sequence uses gets a sum of thin products as its gradient. That is
// one product of the joined factors, which are smaller than the terms.
Var JoinThinProducts(const OpContext& op) {
  Vars lefts, rights, rest;
  bool transpose_x = false, transpose_y = false;
  for (const Var& term : op.Inputs("X")) {
    const std::optional<OpContext> gemm = ProducerOf(term, "gemm");
    if (gemm && lefts.empty()) {
      transpose_x = gemm->Bool("transpose_x");
      transpose_y = gemm->Bool("transpose_y");
    }
    const bool joins = gemm && term.rank() == 2 && term.shape() == op.shape("X") &&
                       gemm->Bool("transpose_x") == transpose_x &&
                       gemm->Bool("transpose_y") == transpose_y &&
                       gemm->shape("X").count() + gemm->shape("Y").count() < term.shape().count();
    (joins ? lefts : rest).push_back(joins ? gemm->Input("X") : term);
    if (joins) rights.push_back(gemm->Input("Y"));
  }
  if (lefts.size() < 2) return {};
  rest.push_back(Gemm(Concat(lefts, transpose_x ? 0 : 1), Concat(rights, transpose_y ? 1 : 0),
                      transpose_x, transpose_y));
  return AddUp(rest);
}

}  // namespace

OPGRAD_REGISTER_OP(add_n)
    .Doc("The sum of a list of tensors, which broadcast.")
    .Input("X", kDuplicable)
    .Output("Out")
    .Accepts(kNumbers)
    .Shape(BroadcastInputs)
    .Body([](const OpContext& op) { return AddUp(op.Inputs("X")); })
    .Rewrite(JoinThinProducts)
    .Example({{"X", {1.0, 2.0}}, {"X", {10.0, 20.0}}, {"X", 100.0}}, {{"Out", {111.0, 122.0}}});

}  // namespace opgrad
