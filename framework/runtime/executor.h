#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/registry/kernel.h"
#include "opgrad/framework/runtime/scope.h"

namespace opgrad {

// A variable, given as a Var or by its name.
struct VarRef {
  VarRef(const Var& var) : var(var) {}
  VarRef(const char* name) : name(name) {}
  VarRef(std::string name) : name(std::move(name)) {}

  // The variable of `program` that this stands for. An Error if there is none.
  Var In(const Program& program) const;

  Var var;
  std::string name;
};

// A value for one run. Any variable may be fed, and the ops that would compute it then don't run.
// A packed tensor is read where it lies, and any other is packed first. Neither is changed.
struct Feed {
  VarRef var;
  Tensor value;
};

// A variable to return. Given a `place` of the right dtype and shape, the run writes it there.
struct Fetch {
  template <std::convertible_to<VarRef> T>
  Fetch(const T& var, const Tensor& place = {}) : var(var), place(place) {}

  VarRef var;
  Tensor place;
};

// A feed of a run that is only planned. It needs a value only if that gives a size.
struct PlannedFeed {
  PlannedFeed(VarRef var, const Shape& shape) : var(std::move(var)), shape(shape) {}
  PlannedFeed(VarRef var, const Tensor& value)
      : var(std::move(var)), shape(value.shape()), value(value) {}

  VarRef var;
  Shape shape;
  Tensor value;
};

// A parameter that takes a braced list or a vector, without copying either.
template <typename T>
struct ListRef : std::span<const T> {
  ListRef() = default;
  ListRef(std::initializer_list<T> list) : std::span<const T>(list) {}
  ListRef(const std::vector<T>& list) : std::span<const T>(list) {}
};

struct ExecutorOptions {
  Backend backend = Backend::kCpu;

  // 0 takes OpenMP's setting, which is one for each core unless the host changed it. The same
  // count gives the same bits.
  int threads = 0;

  // For debugging. If NaN or infinity would reach a result or a state, the run throws an Error that
  // names the op, feed or state where it began. Such runs are slower, and allocate.
  bool check_finite = false;
};

struct RunOptions {
  // The names of the updates to apply. By default, all of them.
  std::optional<std::vector<std::string>> updates;

  // Draws random numbers as at this step, and leaves the scope's own step alone.
  std::optional<int64_t> step;
};

// Options for a run that applies only these updates; with no names, none.
inline RunOptions Updates(std::initializer_list<std::string> names) { return {.updates = names}; }

struct StepTime {
  std::string label;  // The ops that it does, and what it writes.
  std::string place;  // Where its op was made. Empty for fused ops and copies.
  double seconds;
  double flops;   // 0 unless its kernel counts them.
  int64_t bytes;  // Of its inputs and outputs.
};

// Runs a program on a scope. The first run with given feed shapes, fetches and updates makes a
// plan, and later ones reuse it. The program may grow between runs.
//
// Use an executor from one thread at a time. Executors on several threads may share a program and a
// scope.
class Executor {
 public:
  // Gives state that the scope lacks its initial value.
  explicit Executor(const Program& program, const Scope& scope = {},
                    const ExecutorOptions& options = {});
  Executor(Executor&& other) noexcept;
  Executor& operator=(Executor&& other) noexcept;
  ~Executor();

  // Computes the fetches and applies the updates. Fetched state has its value from before the run.
  // Results stay valid and unchanged whatever runs later. If it throws, no state has changed and
  // the executor still works.
  std::vector<Tensor> Run(ListRef<Feed> feeds, ListRef<Fetch> fetches = {},
                          const RunOptions& options = {});

  template <std::same_as<Vars> List>
  std::vector<Tensor> Run(ListRef<Feed> feeds, const List& fetches,
                          const RunOptions& options = {}) {
    return Run(feeds, std::vector<Fetch>(fetches.begin(), fetches.end()), options);
  }

  // Run, for fetches that each have a place. After the first run with these shapes, it allocates no
  // memory unless a size depends on data or a place is strided or overlaps a feed.
  void RunInto(ListRef<Feed> feeds, ListRef<Fetch> fetches, const RunOptions& options = {});

  // Run, with the time that each step of the plan took.
  std::vector<StepTime> Profile(ListRef<Feed> feeds, ListRef<Fetch> fetches = {},
                                const RunOptions& options = {});

  // Lets kernels reach `object` through KernelContext::Host. It must outlive the runs that use it.
  template <typename T>
  void Bind(std::string_view name, T& object) {
    Bind(KernelEnvironment::HostObject::Of(name, object));
  }
  void Bind(const KernelEnvironment::HostObject& host);

  const Scope& scope() const;

  // The steps of the plan that the last run used.
  std::string DescribeLastPlan() const;

  // The steps of the plan that such a run would use. It runs nothing.
  std::string DescribePlan(ListRef<PlannedFeed> feeds, ListRef<Fetch> fetches = {},
                           const RunOptions& options = {});

  // How many plans have been made. It stops growing once every shape in use has one.
  int64_t plans_made() const;

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace opgrad
