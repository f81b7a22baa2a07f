#pragma once

#include "opgrad/framework/graph/apply.h"

// Random numbers. Each call draws independently, and anew in each run, from the program's seed and
// the scope's step. docs/operators.md describes each operator.
namespace opgrad {

inline Var Uniform(const Program& program, const Sizes& shape, double low = 0, double high = 1,
                   DType dtype = DType::kFloat32, Location at = Here::current()) {
  return Apply(program, "uniform", {shape}, {{"low", low}, {"high", high}, {"dtype", dtype}}, at);
}

inline Var Normal(const Program& program, const Sizes& shape, double loc = 0, double scale = 1,
                  DType dtype = DType::kFloat32, Location at = Here::current()) {
  return Apply(program, "normal", {shape}, {{"loc", loc}, {"scale", scale}, {"dtype", dtype}}, at);
}

inline Var Bernoulli(const Operand& p) { return Apply("bernoulli", {p}); }

}  // namespace opgrad
