// Learns exclusive or, which takes the bend in the project's operator.

#include <cstdio>

#include "opgrad/opgrad.h"

int main() {
  using opgrad::Var;
  opgrad::Program program;
  const Var x = program.Constant({{0, 0}, {0, 1}, {1, 0}, {1, 1}}, opgrad::DType::kFloat32);
  const Var label = program.Constant({0, 1, 1, 0}, opgrad::DType::kInt64);
  const Var loss = CrossEntropy(Linear(opgrad::Apply("bent", {Linear(x, 16)}), 2), label);
  Minimize(loss, opgrad::Adam{.learning_rate = 0.05});

  opgrad::Executor executor(program);
  double value = 0;
  for (int step = 0; step < 500; ++step) value = executor.Run({}, {loss})[0].item();
  std::printf("loss %g\n", value);
  return value < 0.01 ? 0 : 1;
}
