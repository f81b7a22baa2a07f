#pragma once

#include <memory>
#include <vector>

#include "opgrad/framework/planner/plan.h"

namespace opgrad {

// How one op will be computed: by a loop, by a bound call, or, if it is empty, by no kernel.
struct Implementation {
  explicit operator bool() const { return loop || call; }

  Loop loop;
  Call call;
  std::shared_ptr<KernelContext> context;
};

// Offers `op`, whose sizes are all known, to each of its kernels until one takes it.
Implementation Implement(const OpInfo& op, const std::vector<bool>& wanted, const Target& target);

// Implement, for an op that has no body to fall back on. A loop is returned only if `fusing`.
Implementation ImplementPrimitive(const OpInfo& op, const std::vector<bool>& wanted,
                                  const Target& target, bool fusing);

// Computes a primitive now. Each input that it reads has a value.
std::vector<Tensor> Evaluate(const OpInfo& op, const Target& target);

// "op 7 (linear, made at model.cc:41): in matmul"
std::string PlaceOf(const OpNode& planned);

}  // namespace opgrad
