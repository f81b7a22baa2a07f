#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/testing/gradient_check.h"

namespace opgrad::testing {

// A function under test, built on a program of its own. Its leaves are its inputs and then its
// state. Every run feeds them all, draws the same random numbers and applies no update.
class Instance {
 public:
  Instance(const Function& function, const NamedTensors& inputs,
           const GradientCheckOptions& options);

  const Program& program() const { return program_; }
  const Vars& leaves() const { return leaves_; }
  const std::vector<Tensor>& values() const { return values_; }
  const Vars& outputs() const { return outputs_; }

  // Indices of the float inputs and parameters: those to differentiate by, and the excluded ones.
  const std::vector<int>& checked() const { return checked_; }
  const std::vector<int>& excluded() const { return excluded_; }

  // Gives each leaf the value that `other` has for it.
  void TakeValuesOf(const Instance& other);

  // Whether anything that depends on a checked leaf is rounded to float32.
  bool HasFloat32() const;

  // A new input with the type of `var`.
  Var InputLike(const Var& var) const;

  // `values` stand in for the leaves' own.
  std::vector<Tensor> Run(const Vars& fetches, const std::vector<Tensor>& values,
                          std::vector<Feed> feeds = {});
  std::vector<Tensor> Run() { return Run(outputs_, values_); }

 private:
  Program program_;
  Vars leaves_;
  Vars outputs_;
  Executor executor_;
  std::vector<Tensor> values_;
  std::vector<int> checked_;
  std::vector<int> excluded_;
};

// Whether `leaf` is left out of a check: by name, or by its stop_gradient mark.
bool IsExcluded(const Var& leaf, const std::vector<std::string>& excluded);

// The entries of `items` at `indices`.
template <typename T>
std::vector<T> Pick(const std::vector<T>& items, const std::vector<int>& indices) {
  std::vector<T> picked;
  for (int index : indices) picked.push_back(items[index]);
  return picked;
}

// A random gradient for each float among `outputs`, of either sign and a magnitude from 0.5 to 1.5:
// equal ones would pass a permuted gradient, and a zero one for softmax. Others are undefined.
std::vector<Tensor> UnevenGradients(const std::vector<Tensor>& outputs, RandomKey key);

// `values`, with each float moved by a few units in its last place. What that changes in a result
// shows how much of the result is rounding.
std::vector<Tensor> Jittered(std::vector<Tensor> values, RandomKey key);

}  // namespace opgrad::testing
