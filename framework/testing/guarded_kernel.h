// Runs single kernels on memory that shows what they did to it.

#pragma once

#include <exception>
#include <string>
#include <vector>

#include "opgrad/framework/testing/op_use.h"

namespace opgrad::testing {

// A kernel wrote where it must not. Running it on ordinary memory would corrupt the process.
struct MemoryFault : SlotError {
  using SlotError::SlotError;
};

struct KernelRun {
  std::string context;          // "in the cpu kernel of softmax, on 3 threads"
  std::vector<Tensor> outputs;  // Undefined where they were not wanted.
  std::exception_ptr error;     // What it threw instead.
};

// Runs each kernel that the back end could offer `use` to, also one that another would hide: on one
// thread and on several, with each subset of its outputs wanted, and in place if its record allows.
// Buffers are aligned only as their elements are, and lie between guards. Outputs and scratch
// memory are poisoned. A kernel that leaves an element unwritten or depends on the poison gives a
// SlotError.
std::vector<KernelRun> RunKernels(const OpUse& use, const OpCheckOptions& options);

// The subsets of [0, count) but for the empty and the whole one. Where there would be too many,
// those with a single member and those that lack a single one.
std::vector<std::vector<int>> ProperSubsets(int count);

}  // namespace opgrad::testing
