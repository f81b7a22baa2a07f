#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/location.h"
#include "opgrad/framework/graph/init.h"
#include "opgrad/framework/graph/var.h"

namespace opgrad {

// A list of ops over variables that are each written once, and named updates of state. It is pure
// data: values live in a Scope, and an Executor runs it.
//
// A Program is a handle: copies add to the same ops, and Clone() gives a separate program. Several
// threads may run one program, as long as none adds to it meanwhile.
class Program {
 public:
  Program();
  explicit Program(std::shared_ptr<Graph> graph);
  Program(const Program& other);
  Program& operator=(const Program& other);
  ~Program();

  // A variable that each run feeds. A size of -1 may differ from run to run.
  Var Input(std::string_view name, const Shape& shape, DType dtype = DType::kFloat32) const;

  // State that optimizers train. A name given twice is one parameter, and keeps its first `init`.
  Var Parameter(std::string_view name, const Shape& shape, const Init& init,
                DType dtype = DType::kFloat32) const;
  Var Parameter(std::string_view name, const Tensor& values) const;

  // State that optimizers leave alone: running statistics, moments, counters.
  Var State(std::string_view name, const Shape& shape, const Init& init = {},
            DType dtype = DType::kFloat32) const;

  Var Constant(const Literal& values, DType dtype, Location at = Here::current()) const;

  // The variable of this name. An unknown one is an Error that suggests the nearest.
  Var var(std::string_view name) const;
  bool Has(std::string_view name) const;

  // In order of declaration.
  Vars inputs() const;
  Vars parameters(std::string_view prefix = "") const;
  std::vector<std::string> update_names() const;

  // `stem`, an underscore and the first number with which it starts no name in this program.
  std::string FreshName(std::string_view stem) const;

  // Of initial values and random ops. It starts as 0.
  uint64_t seed() const;
  void set_seed(uint64_t seed) const;

  // An executor of either copy also accepts this program's Vars.
  Program Clone() const;

  // A copy without updates, in which every op with a `training` attribute has it false.
  Program ForInference() const;

  // For the framework.
  Graph& graph() const { return *graph_; }

 private:
  std::shared_ptr<Graph> graph_;
};

inline constexpr std::string_view kDefaultUpdateName = "assign";

// Declares that `value` replaces `state` at the end of each run that applies the update `name`.
// Several assignments may share a name. Within a run, every op sees the old state.
void Assign(const Var& state, const Var& value, std::string_view name = kDefaultUpdateName);

}  // namespace opgrad
