#pragma once

#include <unordered_map>
#include <unordered_set>

#include "opgrad/framework/planner/passes.h"

namespace opgrad {

// Writes ops into a lowered graph. On the way it merges equal ops, applies their rewrites, notes
// which results are windows of others, and computes small constant ones, except for the reference
// back end.
class Simplifier {
 public:
  Simplifier(Lowered& lowered, const Request& request, const Target& target);

  // The outputs of an equal op that is already there, or null. `wanted` matters only to a
  // composite, whose kernel was bound for just those outputs.
  const SlotVars* FindEqual(const OpNode& op, const std::vector<bool>& wanted) const;

  // What the op's rewrite rule gives in its place, if anything.
  std::optional<SlotVars> Rewrite(const OpNode& op,
                                  const std::vector<std::vector<TensorType>>& outputs);

  // Returns the variables that stand for the op's outputs.
  SlotVars Emit(OpNode op, const std::vector<std::vector<TensorType>>& outputs,
                const std::vector<bool>& wanted = {}, Implementation implementation = {});

  // Gives `var` its value now, if that follows from constants, shapes and feeds that hold sizes.
  // Such feeds keep their value too, and so become part of the plan's key.
  bool Resolve(VarId var);

 private:
  struct Emitted {
    int op;
    std::vector<bool> wanted;
  };

  void NoteAliases(const OpNode& op);
  bool CanEvaluate(const OpNode& op) const;
  void Fold(const OpNode& op);
  const Tensor* FeedOf(VarId var) const;

  Lowered& lowered_;
  Graph& graph_;
  const Request& request_;
  const Target& target_;
  const bool optimise_;
  std::unordered_multimap<size_t, Emitted> emitted_;
  std::unordered_set<VarId> unresolvable_;
};

}  // namespace opgrad
