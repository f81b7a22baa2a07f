#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_set>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/planner/passes.h"

namespace opgrad {
namespace {

using Use = Step::Use;

Step CopyStep(const Memory& from, Use to, const std::string& purpose) {
  const auto addresses = std::make_shared<std::array<void*, 2>>();
  void** at = addresses->data();
  to.address = at + 1;
  const auto copy = [at, bytes = to.bytes] {
    ParallelFor(bytes, 8 * kCheapGrain, [&](int64_t begin, int64_t end) {
      std::memcpy(static_cast<char*>(at[1]) + begin, static_cast<char*>(at[0]) + begin,
                  end - begin);
    });
  };
  return {.call = copy,
          .label = "copy " + purpose,
          .uses = {{Use::kRead, from.root, to.bytes, at, from.offset}, to},
          .owner = addresses};
}

class Committer {
 public:
  Committer(const Lowered& lowered, const Work& work, std::vector<Step> steps)
      : lowered_(lowered), graph_(*lowered.graph), work_(work), schedule_{std::move(steps)} {
    for (size_t i = 0; i < work.updates.size(); ++i) {
      const Update& update = lowered.updates[i];
      const VarNode &state = graph_.vars[update.state], &value = graph_.vars[update.value];
      OPGRAD_REQUIRE(state.type == value.type, "update ", Quoted(update.name), ": ",
                     Quoted(state.name), " is ", state.type, ", but its new value is ", value.type,
                     ".");
      ++readers_[work.updates[i].root];
      if (IsWhole(work.updates[i], update.value)) state_for_[work.updates[i].root] = update.state;
    }
    for (const Memory& fetch : work.fetches) ++readers_[fetch.root];
    for (const Step& step : schedule_.steps) CountReads(step, readers_);
  }

  Schedule Run() {
    std::vector<Step> commits = TakeInPlaceSteps();
    DeliverResults();
    for (size_t i = 0; i < work_.updates.size(); ++i) {
      const VarId state = lowered_.updates[i].state;
      Memory value = work_.updates[i];
      if (value.root == state || written_in_place_.contains(state)) continue;
      const VarNode& var = graph_.vars[state];
      // The source may be replaced too, so its old value is set aside first.
      if (graph_.vars[value.root].kind == VarNode::kState) {
        const VarId aside = graph_.AddVar({.type = var.type, .kind = VarNode::kComputed});
        schedule_.steps.push_back(
            CopyStep(value, {Use::kWrite, aside, var.type.bytes()}, "aside for " + var.name));
        value = {aside};
      }
      commits.push_back(
          CopyStep(value, {Use::kWrite, state, var.type.bytes()}, "to the state " + var.name));
    }
    std::ranges::move(commits, std::back_inserter(schedule_.steps));
    return std::move(schedule_);
  }

 private:
  static void CountReads(const Step& step, std::unordered_map<VarId, int>& counts) {
    for (const Use& use : step.uses) {
      if (use.role == Use::kRead) ++counts[use.var];
    }
  }

  // Whether `var`, which lies in `memory`, fills it.
  bool IsWhole(const Memory& memory, VarId var) const {
    return graph_.vars[memory.root].type.bytes() == graph_.vars[var].type.bytes();
  }

  // The states that `step` could overwrite: all or none, since its results are then too late for
  // anything else to read.
  std::vector<VarId> StatesWritten(const Step& step) const {
    std::vector<VarId> states;
    for (const Use& use : step.uses) {
      if (use.role != Use::kWrite || !readers_.contains(use.var)) continue;
      const auto state = state_for_.find(use.var);
      if (state == state_for_.end() || readers_.at(use.var) != 1 ||
          std::ranges::count(step.in_place, std::pair(use.var, state->second)) == 0) {
        return {};
      }
      states.push_back(state->second);
    }
    return states;
  }

  // Takes out the steps that will write state directly, once everything else has run.
  std::vector<Step> TakeInPlaceSteps() {
    std::unordered_map<VarId, int> late_reads;
    for (const Step& step : schedule_.steps) {
      if (!StatesWritten(step).empty()) CountReads(step, late_reads);
    }
    std::vector<Step> early, late;
    for (Step& step : schedule_.steps) {
      const std::vector<VarId> states = StatesWritten(step);
      const bool sole_reader =
          std::ranges::all_of(states, [&](VarId state) { return late_reads[state] == 1; });
      (!states.empty() && sole_reader ? late : early).push_back(std::move(step));
    }
    for (Step& step : late) {
      for (Use& use : step.uses) {
        if (use.role != Use::kWrite || !state_for_.contains(use.var)) continue;
        written_in_place_.insert(use.var = state_for_[use.var]);
      }
      step.label += ", in place";
    }
    schedule_.steps = std::move(early);
    return late;
  }

  // A computed value is written straight into its result. Anything else is copied there.
  void DeliverResults() {
    for (int result = 0; result < work_.fetches.size(); ++result) {
      const Memory& memory = work_.fetches[result];
      const VarId fetch = lowered_.fetches[result];
      const VarNode& source = graph_.vars[memory.root];
      if (source.kind == VarNode::kComputed && !source.value && IsWhole(memory, fetch) &&
          schedule_.result_of.try_emplace(memory.root, result).second) {
        continue;
      }
      schedule_.steps.push_back(
          CopyStep(memory, {Use::kWriteResult, result, graph_.vars[fetch].type.bytes()},
                   StrCat("to result ", result)));
    }
  }

  const Lowered& lowered_;
  Graph& graph_;
  const Work& work_;
  Schedule schedule_;
  std::unordered_map<VarId, int> readers_;
  std::unordered_map<VarId, VarId> state_for_;  // By its new value.
  std::unordered_set<VarId> written_in_place_;
};

}  // namespace

Schedule Commit(const Lowered& lowered, const Work& work, std::vector<Step> steps) {
  return Committer(lowered, work, std::move(steps)).Run();
}

}  // namespace opgrad
