#include "opgrad/operators/train/finite_guard.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "opgrad/framework/core/non_finite.h"
#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/runtime/scope_state.h"

namespace opgrad {
namespace {

constexpr int64_t kLargestSnapshot = int64_t{1} << 30;

// The finding of the first rank that has one.
std::string FirstFinding(const std::string& mine) {
  Communicator& ranks = World();
  const std::vector<int64_t> found = GatherIntegers(ranks, mine.empty() ? 0 : 1);
  const auto first = static_cast<int>(std::ranges::find(found, 1) - found.begin());
  if (first == ranks.size()) return "";
  return StrCat(ranks.size() > 1 ? StrCat("\nOn rank ", first, ", ") : "\n",
                BroadcastText(ranks, mine, first));
}

}  // namespace

std::string FaultInLoss(double loss) {
  return std::isfinite(loss) ? "" : std::isnan(loss) ? "the loss is NaN" : "the loss is infinite";
}

FiniteGuard::FiniteGuard(const Program& program, const Scope& scope, Stepper& stepper,
                         bool at_any_cost)
    : scope_(scope), stepper_(stepper) {
  const Graph& graph = program.graph();
  const ScopeLock lock(scope.state(), ScopeLock::kRead);
  int64_t bytes = 0;
  for (const Update& update : graph.updates) {
    const VarNode& state = graph.vars[update.state];
    updated_.push_back(state.name);
    bytes += state.type.bytes();
    if (state.trainable || !HasNonFinite(scope.state().values.at(state.name))) {
      watched_.push_back(state.name);
    }
  }
  keeps_snapshots_ = at_any_cost || bytes <= kLargestSnapshot;
}

std::string FiniteGuard::FaultInState() const {
  const ScopeLock lock(scope_.state(), ScopeLock::kRead);
  for (const std::string& name : watched_) {
    if (HasNonFinite(scope_.state().values.at(name))) return Quoted(name) + " is not finite";
  }
  return "";
}

void FiniteGuard::Approve(const Position& position) {
  const std::string fault = FaultInState();
  if (fault.empty()) return Keep(position);
  if (position.step == 0) throw SharedError(fault + " before the first step.");
  Blame(position, fault);
}

void FiniteGuard::Keep(const Position& position) {
  if (!keeps_snapshots_) return;
  const ScopeLock lock(scope_.state(), ScopeLock::kRead);
  for (const std::string& name : updated_) {
    const Tensor& value = scope_.state().values.at(name);
    Tensor& copy = kept_[name];
    if (!copy.defined()) copy = Tensor(value.type());
    copy.CopyFrom(value);
  }
  kept_step_ = scope_.step();
  kept_at_ = position;
}

Position FiniteGuard::Restore() const {
  scope_.SetAll(kept_);
  scope_.set_step(kept_step_);
  return *kept_at_;
}

void FiniteGuard::Blame(const Position& position, std::string symptom) {
  if (!kept_at_ || kept_at_->step == position.step) {
    throw SharedError(StrCat("after step ", position.step, ", ", symptom, ".",
                             keeps_snapshots_ ? "" : " Train with check_finite to find the op."));
  }
  // By halves, which repeats each step about once and looks at the state only a few times.
  int64_t bad = position.step;
  for (Position now = Restore(); bad - now.step > 1;) {
    const int64_t middle = std::midpoint(now.step, bad);
    std::string fault;
    while (fault.empty() && now.step < middle) {
      WeightedSums sums;
      Wishes wishes;
      fault = FaultInLoss(stepper_.Step(now, sums, wishes));
    }
    if (fault.empty()) fault = FaultInState();
    if (fault.empty()) {
      Keep(now);
    } else {
      bad = now.step;
      symptom = fault;
      now = Restore();
    }
  }
  const std::string finding = FirstFinding(stepper_.Examine(*kept_at_));
  Restore();
  throw SharedError(StrCat("step ", bad, ": ", symptom, ".", finding));
}

}  // namespace opgrad
