#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "opgrad/framework/graph/graph.h"

namespace opgrad {

struct Seed {
  VarId output;
  Var gradient;
};

// Names `gradient` `<name of var>@GRAD`, with a number after it if that is taken.
void NameAsGradient(Graph& graph, VarId gradient, VarId var, std::string_view suffix = "");

// Notes that the ops from `first_op` on serve the gradient of `var`.
void MarkAsBackward(Graph& graph, size_t first_op, VarId var);

// One reverse sweep over the ops from `first_op` on. It does the chores that rules are spared:
// finding the ops on the path, summing fan-out, naming, and pruning what was computed in vain.
class BackwardPass {
 public:
  enum Naming : uint8_t { kKeepNames, kNameGradients };

  BackwardPass(Graph& graph, Naming naming, size_t first_op = 0);

  // Keeps gradients from flowing to or through `var`.
  void Block(VarId var) { blocked_.insert(var); }

  // The gradient of each target, or an empty Var if no seed reaches it. Call it once.
  Vars Run(const std::vector<Seed>& seeds, const std::vector<VarId>& targets);

 private:
  std::optional<VarId> Shortcut(const OpNode& op) const;
  void FindDependents(const std::vector<VarId>& targets);
  void Differentiate(size_t index);
  void MarkAdded(size_t first_op, VarId var);
  Var GradientOf(VarId var);
  bool Name(const Var& gradient, VarId var, std::string_view suffix = "");

  Graph& graph_;
  const Naming naming_;
  const size_t first_op_;
  const size_t end_op_;
  const VarId first_new_var_;
  std::unordered_set<VarId> blocked_;
  std::unordered_set<VarId> targets_;
  std::unordered_set<VarId> dependents_;  // The targets, and floats that depend on them.
  std::unordered_map<VarId, Vars> contributions_;
  std::unordered_map<VarId, VarId> named_;  // Gradient to the variable it is named after.
  std::vector<std::string> obstacles_;
};

}  // namespace opgrad
