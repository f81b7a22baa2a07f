// Two blocks of convolution, batch norm, relu and max pooling on Fashion-MNIST.

#include "fashion_mnist.h"

namespace {

using opgrad::Var;

// Batch norm takes the mean out, so a bias before it would do nothing.
Var Block(Var x, int64_t channels) {
  x = Conv2d(x, channels, "", {.kernel_size = {3}, .padding = {1}, .bias = false});
  return MaxPool2d(Relu(BatchNorm(x)), {.kernel_size = {2}});
}

Var Model(Var images) {
  const Var features = Block(Block(Unsqueeze(images, 1), 32), 64);
  return Linear(Flatten(features, 1), 10);
}

void Optimize(Var loss, int64_t steps) {
  Minimize(loss, opgrad::Adam{.learning_rate = opgrad::CosineDecay(2e-3, steps)});
}

}  // namespace

int main(int argc, char** argv) { return TrainOnFashionMnist(argc, argv, Model, Optimize); }
