// Fits a * exp(-k * t) to five measurements. The code of docs/getting-started.md.

#include <cstdio>

#include "opgrad/opgrad.h"

namespace og = opgrad;

int main() try {
  const og::Tensor times = og::Tensor::Of({0, 1, 2, 3, 4});
  const og::Tensor heights = og::Tensor::Of({3.0, 1.82, 1.1, 0.67, 0.41});

  og::Program program;                   // Describes the work, and computes nothing.
  og::Var t = program.Input("t", {-1});  // -1: known at run time
  og::Var y = program.Input("y", {-1});
  og::Var a = program.Parameter("a", og::Tensor::Of(1));
  og::Var k = program.Parameter("k", og::Tensor::Of(1));
  og::Var loss = og::Mean(og::Square(a * og::Exp(-k * t) - y));
  og::Minimize(loss, og::Adam{.learning_rate = 0.05});  // Appends the gradients and the update.

  og::Scope scope;  // Holds the values of a and k.
  og::Executor executor(program, scope);
  for (int step = 0; step < 500; ++step) executor.Run({{t, times}, {y, heights}});
  std::printf("a = %.1f, k = %.1f\n", scope.Get("a").item(), scope.Get("k").item());
} catch (const og::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
