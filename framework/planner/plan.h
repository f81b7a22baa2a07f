#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// What one run asks of a graph.
struct Request {
  std::vector<VarId> feeds;
  std::vector<Tensor> values;  // Of the feeds. Packed.
  std::vector<VarId> fetches;
  std::vector<Update> updates;
};

// Where plans run.
struct Target {
  Backend backend = Backend::kCpu;
  KernelEnvironment environment;
};

// One bound call.
struct Step {
  // Memory that the call reaches through `*address`.
  struct Use {
    enum Role : uint8_t { kRead, kWrite, kScratch, kWriteResult };

    Role role;
    int var;  // Of a kWriteResult, the index of the result.
    int64_t bytes;
    void** address;
    int64_t offset = 0;  // In bytes, into the variable.

    int64_t* thread_stride = nullptr;  // Of scratch memory that has a share for each thread.
    std::shared_ptr<const Preparation> preparation;  // Of state that is read in this form.
  };

  Call call;
  std::string place;  // For its errors. Empty if it adds that itself.
  std::string label;  // What it does, for people.
  double flops = 0;
  std::vector<Use> uses;
  std::shared_ptr<void> owner;  // Of the addresses.

  // Pairs of a variable that the call writes, and one that it reads and may overwrite with it.
  std::vector<std::pair<VarId, VarId>> in_place;
};

// A request for one set of feed shapes, made ready to run: set the addresses, then call the steps.
// Steps that change state come last, and cannot fail.
struct Plan {
  struct Binding {
    void** address;
    int64_t at;  // An offset in the arena; the index of a feed or a result; a state's variable.
    int64_t offset = 0;
    std::shared_ptr<const Preparation> preparation;
  };

  // A feed whose value shaped the plan.
  struct StaticFeed {
    int feed;
    std::shared_ptr<const Tensor> value;
  };

  std::shared_ptr<Graph> graph;  // Of planned ops. It holds the constants.
  std::vector<Step> steps;
  std::vector<TensorType> results;
  std::vector<StaticFeed> static_feeds;
  int64_t arena_bytes = 0;
  std::vector<Binding> in_arena, in_feeds, in_results, in_state;
  std::vector<Binding> in_prepared_state;  // Forms of state that the plan does not update.

  // If a size depends on data, the plan stops there, and this request on `graph` finishes the run.
  // It is fed this plan's feeds, and then its results.
  std::optional<Request> remainder;
};

Plan MakePlan(const Graph& graph, const Request& request, const Target& target);

// A line for each step.
std::string ToString(const Plan& plan);

}  // namespace opgrad
