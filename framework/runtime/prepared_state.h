#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "opgrad/framework/registry/kernel.h"
#include "opgrad/framework/runtime/scope_state.h"

namespace opgrad {

// A form of some state that kernels asked for, such as a packed weight. The caller holds the
// scope's lock.
class PreparedState {
 public:
  PreparedState(const ScopeState& scope, const std::string& name, int64_t offset,
                std::shared_ptr<const Preparation> preparation);

  void* address() const { return memory_.get(); }

  // Makes the form again if the state has changed.
  void Refresh();

 private:
  const void* source_;
  const int64_t& version_;
  int64_t made_at_ = -1;
  std::shared_ptr<const Preparation> preparation_;
  std::shared_ptr<void> memory_;
};

// Lets the plans of one executor share forms. Each lives as long as a plan that uses it.
class PreparedStates {
 public:
  std::shared_ptr<PreparedState> Get(const ScopeState& scope, const std::string& name,
                                     int64_t offset,
                                     const std::shared_ptr<const Preparation>& preparation);

 private:
  std::map<std::tuple<std::string, int64_t, std::string>, std::weak_ptr<PreparedState>> forms_;
};

}  // namespace opgrad
