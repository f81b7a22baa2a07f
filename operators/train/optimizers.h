#pragma once

#include "opgrad/operators/train/clipping.h"
#include "opgrad/operators/train/minimize.h"

// Optimizers for Minimize and ApplyGradients, with PyTorch's formulas and defaults. The operator of
// the same name in docs/operators.md gives each formula.
//
// Sgd and Adagrad without weight decay change only the rows of an embedding that were read, and
// never build its whole gradient. The others move every row in every step.
namespace opgrad {

struct Sgd {
  LearningRate learning_rate = 1e-3;
  double weight_decay = 0;

  void operator()(const ParameterUpdate& update) const;
};

struct Momentum {
  LearningRate learning_rate = 1e-3;
  double momentum = 0.9;
  bool nesterov = false;
  double weight_decay = 0;

  void operator()(const ParameterUpdate& update) const;
};

struct Adagrad {
  LearningRate learning_rate = 1e-2;
  double initial_squares = 0;
  double epsilon = 1e-10;
  double weight_decay = 0;

  void operator()(const ParameterUpdate& update) const;
};

struct RMSProp {
  LearningRate learning_rate = 1e-2;
  double alpha = 0.99;
  double epsilon = 1e-8;
  double weight_decay = 0;

  void operator()(const ParameterUpdate& update) const;
};

struct Adam {
  LearningRate learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;

  void operator()(const ParameterUpdate& update) const;
};

struct AdamW {
  LearningRate learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 1e-2;

  void operator()(const ParameterUpdate& update) const;
};

}  // namespace opgrad
