#include <algorithm>
#include <array>
#include <cstring>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/planner/passes.h"

namespace opgrad {
namespace {

using Use = Step::Use;

Step CopyStep(const Graph& graph, VarId from, Use::Role role, int to, const std::string& purpose) {
  const int64_t bytes = graph.vars[from].type.bytes();
  const auto addresses = std::make_shared<std::array<void*, 2>>();
  void** at = addresses->data();
  const auto copy = [at, bytes] {
    ParallelFor(bytes, 8 * kCheapGrain, [&](int64_t begin, int64_t end) {
      std::memcpy(static_cast<char*>(at[1]) + begin, static_cast<char*>(at[0]) + begin,
                  end - begin);
    });
  };
  return {.call = copy,
          .label = StrCat("copy ", graph.vars[from].name, " ", purpose),
          .uses = {{Use::kRead, from, bytes, at}, {role, to, bytes, at + 1}},
          .owner = addresses};
}

class Committer {
 public:
  Committer(const Lowered& lowered, Schedule& schedule)
      : lowered_(lowered), graph_(*lowered.graph), schedule_(schedule) {
    for (const Update& update : lowered.updates) {
      const VarNode &state = graph_.vars[update.state], &value = graph_.vars[update.value];
      OPGRAD_REQUIRE(state.type == value.type, "update ", Quoted(update.name), ": ",
                     Quoted(state.name), " is ", state.type, ", but its new value is ", value.type,
                     ".");
      ++readers_[Storage(update.value)];
      state_for_[Storage(update.value)] = update.state;
    }
    for (VarId fetch : lowered.fetches) ++readers_[Storage(fetch)];
    for (const Step& step : schedule.steps) {
      for (const Use& use : step.uses) {
        if (use.role == Use::kRead) ++readers_[Storage(use.var)];
      }
    }
  }

  void Run() {
    std::vector<Step> commits = TakeInPlaceSteps();
    DeliverResults();
    for (const Update& update : lowered_.updates) {
      VarId value = update.value;
      if (Storage(value) == update.state) continue;
      // The source may be replaced too, so its old value is set aside first.
      if (graph_.vars[Storage(value)].kind == VarNode::kState) {
        const VarId aside =
            graph_.AddVar({graph_.vars[value].name, graph_.vars[value].type, VarNode::kComputed});
        schedule_.storage.push_back(aside);
        schedule_.steps.push_back(CopyStep(graph_, value, Use::kWrite, aside, "aside"));
        value = aside;
      }
      commits.push_back(CopyStep(graph_, value, Use::kWrite, update.state,
                                 "to the state " + graph_.vars[update.state].name));
    }
    std::ranges::move(commits, std::back_inserter(schedule_.steps));
  }

 private:
  VarId Storage(VarId var) const { return schedule_.Storage(var); }

  // The states that `step` could overwrite: all or none, since its results are then too late for
  // anything else to read.
  std::vector<VarId> StatesWritten(const Step& step) const {
    std::vector<VarId> states;
    for (const Use& use : step.uses) {
      if (use.role != Use::kWrite || !readers_.contains(use.var)) continue;
      const auto pair = std::ranges::find(step.in_place, use.var, &std::pair<VarId, VarId>::first);
      const auto state = state_for_.find(use.var);
      if (pair == step.in_place.end() || state == state_for_.end() || readers_.at(use.var) != 1 ||
          Storage(pair->second) != state->second) {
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
      if (StatesWritten(step).empty()) continue;
      for (const Use& use : step.uses) {
        if (use.role == Use::kRead) ++late_reads[Storage(use.var)];
      }
    }
    std::vector<Step> early, late;
    for (Step& step : schedule_.steps) {
      const std::vector<VarId> states = StatesWritten(step);
      const bool sole_reader =
          std::ranges::all_of(states, [&](VarId state) { return late_reads[state] <= 1; });
      (!states.empty() && sole_reader ? late : early).push_back(std::move(step));
    }
    for (Step& step : late) {
      for (const Use& use : step.uses) {
        if (use.role == Use::kWrite && state_for_.contains(use.var)) {
          schedule_.storage[use.var] = state_for_[use.var];
        }
      }
      step.label += ", in place";
    }
    schedule_.steps = std::move(early);
    return late;
  }

  // A computed value is written straight into its result. Anything else is copied there.
  void DeliverResults() {
    for (int result = 0; result < lowered_.fetches.size(); ++result) {
      const VarId fetch = lowered_.fetches[result];
      const VarNode& source = graph_.vars[Storage(fetch)];
      if (source.kind == VarNode::kComputed && !source.value &&
          schedule_.result_of.try_emplace(Storage(fetch), result).second) {
        continue;
      }
      schedule_.steps.push_back(
          CopyStep(graph_, fetch, Use::kWriteResult, result, StrCat("to result ", result)));
    }
  }

  const Lowered& lowered_;
  Graph& graph_;
  Schedule& schedule_;
  std::unordered_map<VarId, int> readers_;
  std::unordered_map<VarId, VarId> state_for_;  // By the storage of its new value.
};

}  // namespace

void Commit(const Lowered& lowered, Schedule& schedule) { Committer(lowered, schedule).Run(); }

}  // namespace opgrad
