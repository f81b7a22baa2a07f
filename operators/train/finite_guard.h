#pragma once

#include <optional>
#include <string>
#include <vector>

#include "opgrad/operators/train/stepper.h"

namespace opgrad {

// Finds the step at which training left the finite numbers. Looking at all state after each step
// would slow it, and a bad gradient shows in the loss only a step later, if then. So this keeps a
// snapshot from time to time, and repeats the steps since.
class FiniteGuard {
 public:
  // Watches the state that updates replace, unless it starts as infinite on purpose.
  // With `at_any_cost`, it keeps snapshots however large they are.
  FiniteGuard(const Program& program, const Scope& scope, Stepper& stepper, bool at_any_cost);

  // Fails if the state is not finite. Otherwise takes a snapshot, unless that is too large.
  void Approve(const Position& position);

  // Throws a SharedError that says `symptom` of the step before `position`, or what an earlier step
  // did wrong. All ranks must call it.
  [[noreturn]] void Blame(const Position& position, std::string symptom);

 private:
  std::string FaultInState() const;
  void Keep(const Position& position);
  Position Restore() const;

  const Scope scope_;
  Stepper& stepper_;
  std::vector<std::string> updated_, watched_;
  bool keeps_snapshots_;

  std::optional<Position> kept_at_;
  Scope::Values kept_;
  int64_t kept_step_ = 0;  // The scope's.
};

// Words for Blame, or nothing if `loss` is finite.
std::string FaultInLoss(double loss);

}  // namespace opgrad
