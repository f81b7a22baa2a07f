#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "opgrad/framework/planner/plan.h"
#include "opgrad/framework/runtime/executor.h"
#include "opgrad/framework/runtime/prepared_state.h"
#include "opgrad/framework/runtime/scope_state.h"

namespace opgrad {

// What all the plans of one executor share.
struct Machine {
  Target target;
  ScopeState* scope;
  std::shared_ptr<void> arena;
  int64_t arena_bytes = 0;
  PreparedStates prepared;
  int64_t plans_made = 0;
  std::vector<StepTime>* times = nullptr;  // While profiling.
};

// Runs requests on one graph, and keeps the plans that were used last.
class PlanRunner {
 public:
  // Each result is written where its tensor lies, or into a new tensor if it is undefined. The
  // caller holds the scope's lock.
  void Run(const Graph& graph, const Request& request, std::vector<Tensor>& results,
           Machine& machine);

  void Clear() { entries_.clear(); }
  std::string DescribeLast() const;

 private:
  struct Entry {
    std::vector<int64_t> key;
    Plan plan;
    const void* arena = nullptr;       // That the plan's addresses were last set for.
    std::unique_ptr<PlanRunner> rest;  // Runs the plan's remainder.
    std::vector<std::shared_ptr<PreparedState>> prepared;
    std::vector<int64_t*> versions;  // Of the state that it updates.
  };

  Entry& Find(const Graph& graph, const Request& request, Machine& machine);
  static void Execute(Entry& entry, const Request& request, std::vector<Tensor>& results,
                      Machine& machine);

  std::list<Entry> entries_;  // The most recently used first.
  std::vector<int64_t> key_;
};

}  // namespace opgrad
