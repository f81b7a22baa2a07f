// Finds the conductivities that explain measured rates of heating, by descending the gradient that
// the host's own adjoint gives.

#include <iostream>

#include "mesh.h"
#include "opgrad/opgrad.h"

using opgrad::Executor;
using opgrad::Literal;
using opgrad::Tensor;
using opgrad::Var;

int main() try {
  const host::Mesh mesh{.cells = 3, .faces = {{0, 1}, {1, 2}, {2, 0}}};

  const opgrad::Program program;
  const Var k = program.Parameter("k", Tensor::Full({3}, 1, opgrad::DType::kFloat64));
  const auto misfit = [&](const Literal& u, const Literal& measured) {
    const Var rate = opgrad::Apply("diffusion", {program.Constant(u, k.dtype()), k});
    return Sum(Square(rate - program.Constant(measured, k.dtype())));
  };
  const Var loss = misfit({1, 0, 0}, {-5, 2, 3}) + misfit({0, 1, 0}, {2, -6, 4});
  Minimize(loss, opgrad::Sgd{.learning_rate = 0.1});

  Executor executor(program);
  executor.Bind("mesh", mesh);
  for (int step = 0; step < 500; ++step) executor.Run({});

  const std::vector<Tensor> found = executor.Run({}, {k, loss}, opgrad::Updates({}));
  std::cout << "k = " << ToString(found[0]) << ", loss = " << found[1].item() << "\n";
  return found[1].item() < 1e-12 ? 0 : 1;
} catch (const opgrad::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
