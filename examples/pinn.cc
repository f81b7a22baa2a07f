// A physics-informed network for Poisson's equation on the unit square:
//
//   u_xx + u_yy = -5 pi^2 sin(pi x) sin(2 pi y), with u = 0 on the edges.
//
// The loss holds second derivatives of the network, so training needs third ones. The network never
// sees the solution, sin(pi x) sin(2 pi y), which only scores it at the end.

#include <fmt/format.h>
#include <gflags/gflags.h>

#include <numbers>
#include <vector>

#include "opgrad/opgrad.h"

DEFINE_int32(steps, 1000, "Training steps.");
DEFINE_double(require, 0.01, "Fail unless the largest error is below this.");

namespace {

using opgrad::Tensor;
using opgrad::Var;

constexpr double kPi = std::numbers::pi;

// The last factor is zero on the edges, so the boundary needs no loss of its own.
Var Network(const Var& x, const Var& y) {
  Var h = 4 * opgrad::Concat({x, y}, 1) - 2;
  for (int layer = 0; layer < 2; ++layer) h = Tanh(Linear(h, 32));
  return Linear(h, 1) * (16 * x * (1 - x) * y * (1 - y));
}

// Each row of u depends on its own point alone, so the sum's gradient holds every row's derivative.
Var Derivative(const Var& u, const Var& by) { return Grad(Sum(u), {by})[0]; }

// The centres of a grid of `side` by `side` cells.
std::vector<opgrad::Feed> Grid(int side) {
  std::vector<float> xs, ys;
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column) {
      xs.push_back((column + 0.5F) / side);
      ys.push_back((row + 0.5F) / side);
    }
  }
  const opgrad::Shape shape = {xs.size(), 1};
  return {{"x", Tensor::FromVector(xs, shape)}, {"y", Tensor::FromVector(ys, shape)}};
}

bool Solve() {
  const opgrad::Program program;
  const Var x = program.Input("x", {-1, 1}), y = program.Input("y", {-1, 1});
  const Var u = Network(x, y);
  const Var laplacian = Derivative(Derivative(u, x), x) + Derivative(Derivative(u, y), y);
  const Var loss = MseLoss(laplacian, -5 * kPi * kPi * Sin(kPi * x) * Sin(2 * kPi * y));
  Minimize(loss, opgrad::Adam{.learning_rate = opgrad::CosineDecay(0.02, FLAGS_steps)});

  const opgrad::Scope scope;
  Train(program, scope, loss, Grid(20),
        {.steps = FLAGS_steps, .batch_size = 20 * 20, .shuffle = false, .report_steps = 200});

  const Var worst = Max(Abs(u - Sin(kPi * x) * Sin(2 * kPi * y)));
  opgrad::Executor scorer(program.ForInference(), scope);
  const double error = scorer.Run(Grid(101), {worst})[0].item();
  fmt::print("largest error on a 101 x 101 grid: {:.2e} (required: below {})\n", error,
             FLAGS_require);
  return error < FLAGS_require;
}

}  // namespace

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  try {
    return Solve() ? 0 : 1;
  } catch (const opgrad::Error& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
