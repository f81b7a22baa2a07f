// A 784-512-256-10 classifier on Fashion-MNIST. tools/demo runs it.

#include "fashion_mnist.h"

namespace {

using opgrad::Var;

Var Model(Var images) {
  const Var hidden = Relu(Linear(Reshape(images, {-1, 784}), 512, "fc0"));
  return Linear(Relu(Linear(hidden, 256, "fc1")), 10, "fc2");
}

void Optimize(Var loss, int64_t steps) {
  Minimize(loss, opgrad::Adam{.learning_rate = opgrad::CosineDecay(1e-3, steps)});
}

}  // namespace

int main(int argc, char** argv) { return TrainOnFashionMnist(argc, argv, Model, Optimize); }
