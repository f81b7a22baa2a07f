#pragma once

#include <atomic>
#include <shared_mutex>

#include "opgrad/framework/runtime/scope.h"

namespace opgrad {

struct ScopeState {
  // Guards the map and the elements. A tensor is never replaced or erased, so plans keep its
  // address.
  std::shared_mutex mutex;
  Scope::Values values;
  std::atomic<int64_t> step = 0;
};

}  // namespace opgrad
