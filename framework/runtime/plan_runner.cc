#include "opgrad/framework/runtime/plan_runner.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

namespace opgrad {
namespace {

constexpr size_t kMostPlans = 64;

void MakeKey(const Request& request, std::vector<int64_t>& key) {
  key = {static_cast<int64_t>(request.feeds.size()), static_cast<int64_t>(request.fetches.size())};
  for (size_t i = 0; i < request.feeds.size(); ++i) {
    const auto& [dtype, shape] = request.values[i].type();
    key.insert(key.end(), {request.feeds[i], static_cast<int64_t>(dtype), shape.rank()});
    key.insert(key.end(), shape.begin(), shape.end());
  }
  key.insert(key.end(), request.fetches.begin(), request.fetches.end());
  for (const Update& update : request.updates) key.insert(key.end(), {update.state, update.value});
}

void CheckPlace(const Tensor& place, const TensorType& type, size_t result) {
  OPGRAD_REQUIRE(place.type() == type, "result ", result, " is ", type,
                 ", but the place given for it is ", place.type(), ".");
  OPGRAD_REQUIRE(place.writable(), "the place given for result ", result,
                 " is read-only. Borrow memory that is not const.");
}

// Kernels write packed memory that nothing else in the run touches.
bool CanWriteDirectly(const std::vector<Tensor>& results, size_t index, const Request& request) {
  const auto overlaps = [&](const Tensor& other) { return results[index].Overlaps(other); };
  return results[index].packed() && std::ranges::none_of(request.values, overlaps) &&
         std::none_of(results.begin(), results.begin() + index, overlaps);
}

void RunSteps(const std::vector<Step>& steps) {
  auto step = steps.begin();
  try {
    for (; step != steps.end(); ++step) step->call();
  } catch (...) {
    if (!step->place.empty()) RethrowAt(step->place);
    throw;
  }
}

}  // namespace

PlanRunner::Entry& PlanRunner::Find(const Graph& graph, const Request& request, Machine& machine) {
  MakeKey(request, key_);
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.key == key_ &&
           std::ranges::all_of(entry.plan.static_feeds, [&](const Plan::StaticFeed& fixed) {
             return Identical(*fixed.value, request.values[fixed.feed]);
           });
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
  }

  Plan plan = MakePlan(graph, request, machine.target);
  VLOG(1) << "Plan for the " << ToString(machine.target.backend) << " back end: " << ToString(plan);
  for (const Plan::Binding& binding : plan.in_state) {
    *binding.address =
        machine.scope->values.at(plan.graph->vars[binding.at].name).mutable_raw_data();
  }
  ++machine.plans_made;
  if (entries_.size() == kMostPlans) entries_.pop_back();
  auto rest = plan.remainder ? std::make_unique<PlanRunner>() : nullptr;
  return entries_.emplace_front(Entry{key_, std::move(plan), nullptr, std::move(rest)});
}

void PlanRunner::Execute(Entry& entry, const Request& request, std::vector<Tensor>& results,
                         Machine& machine) {
  const Plan& plan = entry.plan;
  if (plan.arena_bytes > machine.arena_bytes) {
    machine.arena = nullptr;
    machine.arena_bytes = 0;
    machine.arena = Allocate(plan.arena_bytes);
    machine.arena_bytes = plan.arena_bytes;
  }
  if (std::exchange(entry.arena, machine.arena.get()) != machine.arena.get()) {
    for (const auto& [address, offset] : plan.in_arena) {
      *address = static_cast<std::byte*>(machine.arena.get()) + offset;
    }
  }

  std::vector<std::pair<size_t, Tensor>> detours;
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].defined()) {
      CheckPlace(results[i], plan.results[i], i);
      if (CanWriteDirectly(results, i, request)) continue;
      detours.emplace_back(i, results[i]);
    }
    results[i] = Tensor(plan.results[i]);
  }
  for (const auto& [address, feed] : plan.in_feeds) {
    *address = const_cast<void*>(request.values[feed].raw_data());
  }
  for (const auto& [address, result] : plan.in_results)
    *address = results[result].mutable_raw_data();

  RunSteps(plan.steps);

  for (const auto& [index, place] : detours) {
    place.CopyFrom(results[index]);
    results[index] = place;
  }
}

void PlanRunner::Run(const Graph& graph, const Request& request, std::vector<Tensor>& results,
                     Machine& machine) {
  Entry& entry = Find(graph, request, machine);
  if (!entry.rest) return Execute(entry, request, results, machine);

  std::vector<Tensor> handed_over(entry.plan.results.size());
  Execute(entry, request, handed_over, machine);
  Request rest = *entry.plan.remainder;
  rest.values = request.values;
  rest.values.insert(rest.values.end(), handed_over.begin(), handed_over.end());
  entry.rest->Run(*entry.plan.graph, rest, results, machine);
}

std::string PlanRunner::DescribeLast() const {
  if (entries_.empty()) return "";
  const Entry& last = entries_.front();
  return ToString(last.plan) + (last.rest ? "\n" + last.rest->DescribeLast() : "");
}

}  // namespace opgrad
