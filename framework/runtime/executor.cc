#include "opgrad/framework/runtime/executor.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "opgrad/framework/core/limits.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/runtime/finite_check.h"
#include "opgrad/framework/runtime/plan_preview.h"
#include "opgrad/framework/runtime/plan_runner.h"

namespace opgrad {
namespace {

// A run needs only the id, and so spares the reference counting of a Var.
VarId IdIn(const Graph& graph, const VarRef& ref) {
  return ref.var || ref.name.empty() ? graph.Resolve(ref.var) : graph.Get(ref.name);
}

}  // namespace

Var VarRef::In(const Program& program) const {
  return program.graph().Handle(IdIn(program.graph(), *this));
}

// Turns what the caller gives into a Request, and guards the scope while it runs.
class Executor::Impl {
 public:
  Impl(const Program& program, const Scope& scope, const ExecutorOptions& options)
      : program_(program),
        scope_(scope),
        machine_{.target = {options.backend}, .scope = &scope.state()} {
    if (options.check_finite) finite_check_.emplace();
    constexpr int kMostThreads = 1024;
    OPGRAD_REQUIRE(options.threads >= 0 && options.threads <= kMostThreads,
                   "the thread count must be from 0 to ", kMostThreads, ", not ", options.threads,
                   ".");
    threads_ = options.threads > 0 ? options.threads : ThreadCount();
    const ThreadLimit limit(threads_);
    InitialiseNewState();
  }

  // Moves the results to `results`, and adds each step's time to `times`, unless those are null.
  void Run(std::span<const Feed> feeds, std::span<const Fetch> fetches, const RunOptions& options,
           std::vector<Tensor>* results, std::vector<StepTime>* times) try {
    OPGRAD_REQUIRE(!running_, "an executor cannot run inside one of its own runs.");
    const Running running(*this);
    const ThreadLimit limit(threads_);
    InitialiseNewState();
    ReadFeeds(feeds);
    SelectUpdates(options.updates);
    request_.fetches.clear();
    results_.reserve(fetches.size());
    for (const Fetch& fetch : fetches) {
      request_.fetches.push_back(IdIn(graph(), fetch.var));
      OPGRAD_REQUIRE(results != nullptr || fetch.place.defined(),
                     "RunInto needs a place for each fetch.");
      results_.push_back(fetch.place);
    }
    machine_.times = times;
    RunLocked(options.step);
    if (results != nullptr) results->swap(results_);
  } catch (const std::bad_alloc&) {
    RethrowAt("while planning");
  }

  std::string DescribePlan(std::span<const PlannedFeed> feeds, std::span<const Fetch> fetches,
                           const RunOptions& options) try {
    OPGRAD_REQUIRE(!running_, "an executor cannot plan inside one of its own runs.");
    const ThreadLimit limit(threads_);
    SelectUpdates(options.updates);
    Request request{.updates = request_.updates};
    for (const PlannedFeed& feed : feeds) request.feeds.push_back(IdIn(graph(), feed.var));
    for (const Fetch& fetch : fetches) request.fetches.push_back(IdIn(graph(), fetch.var));
    return PreviewPlan(graph(), std::move(request), feeds, machine_.target);
  } catch (const std::bad_alloc&) {
    RethrowAt("while planning");
  }

  void Bind(const KernelEnvironment::HostObject& host) {
    OPGRAD_REQUIRE(!running_, "an executor cannot bind an object inside one of its own runs.");
    auto& hosts = machine_.target.environment.host_objects;
    std::erase_if(hosts, [&](const auto& other) { return other.name == host.name; });
    hosts.push_back(host);
    runner_.Clear();  // A bound call may hold the old object.
  }

  const Scope& scope() const { return scope_; }
  const PlanRunner& runner() const { return runner_; }
  int64_t plans_made() const { return machine_.plans_made; }

 private:
  // Lets go of the caller's tensors when the run ends.
  struct Running {
    explicit Running(Impl& impl) : impl(impl) { impl.running_ = true; }
    ~Running() {
      impl.running_ = false;
      impl.request_.values.clear();
      impl.results_.clear();
    }
    Impl& impl;
  };

  const Graph& graph() const { return program_.graph(); }

  void InitialiseNewState() {
    if (vars_seen_ == graph().vars.size()) return;
    ScopeState& state = scope_.state();
    const ScopeLock lock(state, ScopeLock::kWrite);
    int64_t bytes = 0;
    for (const VarNode& var : graph().vars | std::views::drop(vars_seen_)) {
      if (var.kind != VarNode::kState || state.values.contains(var.name)) continue;
      bytes = AddSizes(bytes, var.type.bytes());
    }
    RequireMemory(bytes, "the program's state");
    Scope::Values added;
    for (size_t id = vars_seen_; id < graph().vars.size(); ++id) {
      const VarNode& var = graph().vars[id];
      if (var.kind != VarNode::kState) continue;
      try {
        const auto old = state.values.find(var.name);
        if (old == state.values.end()) {
          state.versions.try_emplace(var.name);
          added[var.name] = var.init->Make(var.type, RandomKey{0, graph().seed}.Fold(var.name));
        } else {
          OPGRAD_REQUIRE(old->second.type() == var.type, "it is ", var.type,
                         " in the program, but ", old->second.type(), " in the scope.");
        }
      } catch (...) {
        RethrowAt(StrCat("state ", Quoted(var.name)));
      }
    }
    state.values.merge(added);
    vars_seen_ = graph().vars.size();
  }

  void ReadFeeds(std::span<const Feed> feeds) {
    request_.feeds.clear();
    if (packed_feeds_.size() < feeds.size()) packed_feeds_.resize(feeds.size());
    for (size_t i = 0; i < feeds.size(); ++i) {
      const Tensor& value = feeds[i].value;
      request_.feeds.push_back(IdIn(graph(), feeds[i].var));
      OPGRAD_REQUIRE(value.defined(), "the feed for ",
                     Quoted(graph().vars[request_.feeds.back()].name), " holds nothing.");
      if (!value.packed()) {
        Tensor& packed = packed_feeds_[i];
        if (!packed.defined() || packed.type() != value.type()) packed = Tensor(value.type());
        packed.CopyFrom(value);
      }
      request_.values.push_back(value.packed() ? value : packed_feeds_[i]);
    }
  }

  void SelectUpdates(const std::optional<std::vector<std::string>>& names) {
    if (updates_seen_ == graph().updates.size() && selection_ == names) return;
    const std::vector<std::string> known = program_.update_names();
    for (const std::string& name : names.value_or(known)) {
      OPGRAD_REQUIRE(std::ranges::count(known, name) > 0, "the program has no update ",
                     Quoted(name), ".", Suggest(name, known));
    }
    std::vector<Update> updates;
    std::unordered_map<VarId, const Update*> by_state;
    for (const Update& update : graph().updates) {
      if (names && std::ranges::count(*names, update.name) == 0) continue;
      const auto [first, fresh] = by_state.emplace(update.state, &update);
      OPGRAD_REQUIRE(fresh, "the updates ", Quoted(first->second->name), " and ",
                     Quoted(update.name), " both replace ", Quoted(graph().vars[update.state].name),
                     ". Select one of them for each run.");
      updates.push_back(update);
    }
    request_.updates = std::move(updates);
    updates_seen_ = graph().updates.size();
    selection_ = names;
  }

  void RunLocked(std::optional<int64_t> pinned_step) {
    ScopeState& state = scope_.state();
    const ScopeLock lock(state, request_.updates.empty() ? ScopeLock::kRead : ScopeLock::kWrite);
    const int64_t step = pinned_step ? *pinned_step : state.step++;
    machine_.target.environment.run_key = RandomKey{1, graph().seed}.Fold(step);
    try {
      if (finite_check_) {
        finite_check_->Run(runner_, graph(), request_, results_, machine_);
      } else {
        runner_.Run(graph(), request_, results_, machine_);
      }
    } catch (...) {
      // Unless another reader has taken the next step meanwhile.
      int64_t next = step + 1;
      if (!pinned_step) state.step.compare_exchange_strong(next, step);
      throw;
    }
  }

  const Program program_;
  const Scope scope_;
  Machine machine_;
  PlanRunner runner_;
  std::optional<FiniteCheck> finite_check_;
  int threads_ = 1;
  bool running_ = false;
  size_t vars_seen_ = 0;

  // Kept between runs, so that a run like the last needs no memory.
  Request request_;
  std::vector<Tensor> packed_feeds_;
  std::vector<Tensor> results_;
  size_t updates_seen_ = 0;
  std::optional<std::vector<std::string>> selection_;
};

Executor::Executor(const Program& program, const Scope& scope, const ExecutorOptions& options)
    : impl_(std::make_unique<Impl>(program, scope, options)) {}
Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

std::vector<Tensor> Executor::Run(ListRef<Feed> feeds, ListRef<Fetch> fetches,
                                  const RunOptions& options) {
  std::vector<Tensor> results;
  impl_->Run(feeds, fetches, options, &results, nullptr);
  return results;
}

void Executor::RunInto(ListRef<Feed> feeds, ListRef<Fetch> fetches, const RunOptions& options) {
  impl_->Run(feeds, fetches, options, nullptr, nullptr);
}

std::vector<StepTime> Executor::Profile(ListRef<Feed> feeds, ListRef<Fetch> fetches,
                                        const RunOptions& options) {
  std::vector<Tensor> results;
  std::vector<StepTime> times;
  impl_->Run(feeds, fetches, options, &results, &times);
  return times;
}

std::string Executor::DescribePlan(ListRef<PlannedFeed> feeds, ListRef<Fetch> fetches,
                                   const RunOptions& options) {
  return impl_->DescribePlan(feeds, fetches, options);
}

void Executor::Bind(const KernelEnvironment::HostObject& host) { impl_->Bind(host); }
const Scope& Executor::scope() const { return impl_->scope(); }
std::string Executor::DescribeLastPlan() const { return impl_->runner().DescribeLast(); }
int64_t Executor::plans_made() const { return impl_->plans_made(); }

}  // namespace opgrad
