#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/core/tensor.h"

namespace opgrad {

struct ScopeState;

// The values of state, by name: parameters, moments, running statistics. Programs that run on one
// scope share the state that they name alike, and every change is seen by the next run.
//
// A Scope is a handle: copies share the state. It is safe to use from several threads. Runs that
// only read it overlap, and whatever writes it waits for its turn. A kernel may read the scope of
// its own run; changing it is an Error.
class Scope {
 public:
  using Values = std::map<std::string, Tensor, std::less<>>;

  Scope();

  bool Has(std::string_view name) const;

  // In order.
  std::vector<std::string> Names(std::string_view prefix = "") const;

  // Copies, which later runs leave unchanged.
  Tensor Get(std::string_view name) const;
  Values GetAll(std::string_view prefix = "") const;

  // Copy the values in, all or none. State that exists keeps its dtype and shape.
  void Set(std::string_view name, const Tensor& value) const;
  void SetAll(const Values& values) const;

  // Sets `<to>x` to `<from>x` for each state that starts with `from`; there must be one.
  void Copy(std::string_view from, std::string_view to) const;

  // Counts the runs that have succeeded. Random ops draw from it and the program's seed.
  int64_t step() const;
  void set_step(int64_t step) const;

  // For the framework.
  ScopeState& state() const { return *state_; }

 private:
  std::shared_ptr<ScopeState> state_;
};

}  // namespace opgrad
