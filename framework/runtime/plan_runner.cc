#include "opgrad/framework/runtime/plan_runner.h"

#include <glog/logging.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/core/threads.h"

namespace opgrad {
namespace {

constexpr size_t kMostPlans = 64;

// Kernels bind for a thread count, and a run inside the host's parallel work has only one thread.
void MakeKey(const Request& request, std::vector<int64_t>& key) {
  key = {ThreadCount(), static_cast<int64_t>(request.feeds.size()),
         static_cast<int64_t>(request.fetches.size())};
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

void Point(const Plan::Binding& binding, const Tensor& tensor) {
  *binding.address = static_cast<std::byte*>(const_cast<void*>(tensor.raw_data())) + binding.offset;
}

// The clock is read once between steps, and the rest is filled in afterwards.
void Describe(const std::vector<Step>& steps, std::span<StepTime> times) {
  for (size_t i = 0; i < steps.size(); ++i) {
    times[i] = {steps[i].label, steps[i].place, times[i].seconds, steps[i].flops};
    for (const Step::Use& use : steps[i].uses) {
      if (use.role != Step::Use::kScratch) times[i].bytes += use.bytes;
    }
  }
}

void RunSteps(const std::vector<Step>& steps, std::vector<StepTime>* times) {
  auto step = steps.begin();
  try {
    if (times == nullptr) {
      for (; step != steps.end(); ++step) step->call();
      return;
    }
    times->resize(times->size() + steps.size());
    const std::span added = std::span(*times).last(steps.size());
    for (auto last = std::chrono::steady_clock::now(); step != steps.end(); ++step) {
      step->call();
      const auto start = std::exchange(last, std::chrono::steady_clock::now());
      added[step - steps.begin()].seconds = std::chrono::duration<double>(last - start).count();
    }
    Describe(steps, added);
  } catch (...) {
    if (step != steps.end() && !step->place.empty()) RethrowAt(step->place);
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
    Point(binding, machine.scope->values.at(plan.graph->vars[binding.at].name));
  }
  Entry entry{.key = key_};
  for (const auto& [address, state, offset, preparation] : plan.in_prepared_state) {
    entry.prepared.push_back(
        machine.prepared.Get(*machine.scope, plan.graph->vars[state].name, offset, preparation));
    *address = entry.prepared.back()->address();
  }
  if (plan.remainder) {
    entry.rest = std::make_unique<PlanRunner>();
  } else {
    for (const Update& update : request.updates) {
      entry.versions.push_back(&machine.scope->versions.at(graph.vars[update.state].name));
    }
  }
  entry.plan = std::move(plan);
  ++machine.plans_made;
  if (entries_.size() == kMostPlans) entries_.pop_back();
  return entries_.emplace_front(std::move(entry));
}

void PlanRunner::Execute(Entry& entry, const Request& request, std::vector<Tensor>& results,
                         Machine& machine) {
  const Plan& plan = entry.plan;
  if (plan.arena_bytes > machine.arena_bytes) {
    machine.arena = nullptr;
    machine.arena_bytes = 0;
    RequireMemory(plan.arena_bytes, "the plan");
    machine.arena = Allocate(plan.arena_bytes);
    machine.arena_bytes = plan.arena_bytes;
  }
  if (std::exchange(entry.arena, machine.arena.get()) != machine.arena.get()) {
    for (const Plan::Binding& binding : plan.in_arena) {
      *binding.address = static_cast<std::byte*>(machine.arena.get()) + binding.at;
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
  for (const Plan::Binding& binding : plan.in_feeds) Point(binding, request.values[binding.at]);
  for (const Plan::Binding& binding : plan.in_results) Point(binding, results[binding.at]);

  for (const auto& form : entry.prepared) form->Refresh();
  RunSteps(plan.steps, machine.times);
  // Only now, since a kernel may run another executor that prepares the old values.
  for (int64_t* version : entry.versions) ++*version;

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
