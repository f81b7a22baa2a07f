#include "opgrad/operators/train/linear_layers.h"

#include <cmath>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/operators/linalg/linalg.h"

namespace opgrad {

Var Linear(const Operand& x, int64_t size, std::string_view name, const LinearOptions& options) {
  const CallSite site(x);
  const Var& input = x.var();
  OPGRAD_REQUIRE(input.rank() > 0 && input.shape()[-1] != kUnknown && IsFloat(input.dtype()),
                 x.at(), ": Linear's input ", Quoted(input.name()), " is ", input.type(),
                 "; it must be a float whose last size is known.");
  OPGRAD_REQUIRE(size >= 0, x.at(), ": Linear's size is ", size, "; it must not be negative.");
  const Program program = input.program();
  Graph::Transaction transaction(program.graph());
  const std::string prefix = name.empty() ? program.FreshName("linear") : std::string(name);
  const int64_t in = input.shape()[-1];
  const double bound = in == 0 ? 0 : 1 / std::sqrt(in);
  const Init init = Init::Uniform(-bound, bound);
  Var y = MatMul(x, program.Parameter(prefix + ".w", {in, size}, init, input.dtype()));
  if (options.bias) y = y + program.Parameter(prefix + ".b", {size}, init, input.dtype());
  transaction.Commit();
  return y;
}

}  // namespace opgrad
