#include <algorithm>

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
Vars JoinThinProducts(const Vars& terms) {
  Vars lefts, rights, rest;
  bool transpose_x = false, transpose_y = false;
  for (const Var& term : terms) {
    const std::optional<OpContext> gemm = ProducerOf(term, "gemm");
    if (gemm && lefts.empty()) {
      transpose_x = gemm->Bool("transpose_x");
      transpose_y = gemm->Bool("transpose_y");
    }
    const bool joins = gemm && term.rank() == 2 && gemm->Bool("transpose_x") == transpose_x &&
                       gemm->Bool("transpose_y") == transpose_y &&
                       gemm->shape("X").count() + gemm->shape("Y").count() < term.shape().count();
    (joins ? lefts : rest).push_back(joins ? gemm->Input("X") : term);
    if (joins) rights.push_back(gemm->Input("Y"));
  }
  if (lefts.size() < 2) return terms;
  rest.push_back(Gemm(Concat(lefts, transpose_x ? 0 : 1), Concat(rights, transpose_y ? 1 : 0),
                      transpose_x, transpose_y));
  return rest;
}

// Rows that are scattered into zeros, as for an embedding whose table has another use too, go
// straight into the sum of the other terms.
Vars JoinScatters(const Vars& terms) {
  std::vector<OpContext> scatters;
  Vars rest;
  for (const Var& term : terms) {
    const std::optional<OpContext> scatter = ProducerOf(term, "scatter_clipped");
    if (scatter && scatter->Bool("accumulate") && UniformValue(scatter->Input("X")) == 0) {
      scatters.push_back(*scatter);
    } else {
      rest.push_back(term);
    }
  }
  if (scatters.empty()) return terms;
  Var sum = rest.empty() ? scatters[0].Input("X") : AddUp(rest);
  for (const OpContext& scatter : scatters) {
    sum = Apply("scatter_clipped", {sum, scatter.Input("Index"), scatter.Input("Updates")},
                scatter.attrs());
  }
  return {sum};
}

Var JoinTerms(const OpContext& op) {
  const Vars terms = op.Inputs("X");
  const auto is_whole = [&](const Var& term) { return term.shape() == terms[0].shape(); };
  if (!terms[0].shape().known() || !std::ranges::all_of(terms, is_whole)) return {};
  const Vars joined = JoinScatters(JoinThinProducts(terms));
  return joined.size() < terms.size() ? AddUp(joined) : Var();
}

}  // namespace

OPGRAD_REGISTER_OP(add_n)
    .Doc("The sum of a list of tensors, which broadcast.")
    .Input("X", kDuplicable)
    .Output("Out")
    .Accepts(kNumbers)
    .Shape(BroadcastInputs)
    .Body([](const OpContext& op) { return AddUp(op.Inputs("X")); })
    .Rewrite(JoinTerms)
    .Example({{"X", {1.0, 2.0}}, {"X", {10.0, 20.0}}, {"X", 100.0}}, {{"Out", {111.0, 122.0}}});

}  // namespace opgrad
