// Fits a * exp(-k * t) to five measurements. The code of docs/getting-started.md.

#include <cstdio>

#include "opgrad/opgrad.h"

using namespace opgrad;

int main() try {
  const Tensor times = Tensor::Of({0, 1, 2, 3, 4});
  const Tensor heights = Tensor::Of({3.0, 1.82, 1.1, 0.67, 0.41});

  Program program;                   // Describes the work, and computes nothing.
  Var t = program.Input("t", {-1});  // -1: known at run time
  Var y = program.Input("y", {-1});
  Var a = program.Parameter("a", Tensor::Of(1));
  Var k = program.Parameter("k", Tensor::Of(1));
  Var loss = Mean(Square(a * Exp(-k * t) - y));
  Minimize(loss, Adam{.learning_rate = 0.05});  // Appends the gradients and the update.

  Scope scope;  // Holds the values of a and k.
  Executor executor(program, scope);
  for (int step = 0; step < 500; ++step) executor.Run({{t, times}, {y, heights}});
  std::printf("a = %.1f, k = %.1f\n", scope.Get("a").item(), scope.Get("k").item());
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
