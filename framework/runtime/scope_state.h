#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "opgrad/framework/runtime/scope.h"

namespace opgrad {

struct ScopeState {
  // Guards the map and the elements. A tensor is never replaced or erased, so plans keep its
  // address.
  std::shared_mutex mutex;
  Scope::Values values;
  std::map<std::string, int64_t, std::less<>> versions;  // Each rises when its value changes.
  std::atomic<int64_t> step = 0;

  // Held while waiting for `mutex`, which alone lets new readers pass a waiting writer for ever.
  std::mutex queue;
};

// Holds a scope's mutex. A kernel that reaches the scope of its own run may read it, and gets an
// Error rather than a deadlock if it tries to write.
class ScopeLock {
 public:
  enum Access : uint8_t { kRead, kWrite };

  ScopeLock(ScopeState& state, Access access);
  ScopeLock(const ScopeLock&) = delete;
  ~ScopeLock();

 private:
  const ScopeState& state_;
  const ScopeLock* outer_;  // The lock that this thread took before.
  std::shared_lock<std::shared_mutex> reading_;
  std::unique_lock<std::shared_mutex> writing_;
};

// Scope::SetAll and set_step as one change, for packed tensors that nobody else will use. New state
// takes them over without a copy.
void Adopt(ScopeState& state, const Scope::Values& values, std::optional<int64_t> step);

}  // namespace opgrad
