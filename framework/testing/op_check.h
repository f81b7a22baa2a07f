// The checks that every operator gets from its record alone, as `opgrad check` runs them.
// docs/testing-operators.md lists them.

#pragma once

#include <array>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/runtime/executor.h"
#include "opgrad/framework/testing/tensors.h"

namespace opgrad::testing {

enum class Check : uint8_t {
  kRecord,       // It has text, an example, and a gradient or a mark that it has none.
  kExamples,     // They give the stated values.
  kInvalid,      // Invalid uses are refused with the stated message.
  kShapes,       // Samples run, and inferred shapes are the real ones, also with sizes of -1.
  kKernels,      // Each keeps to its memory and matches the reference.
  kGradient,     // Against finite differences, as are the next two.
  kSecondOrder,  //
  kForwardMode,  //
  kSubsets,      // Gradients do not depend on which others are wanted.
};

inline constexpr int kCheckCount = static_cast<int>(Check::kSubsets) + 1;

std::string ToString(Check check);  // "second order"

struct OpCheckOptions {
  // Lets kernels reach `object` through KernelContext::Host. It must outlive the checks.
  template <typename T>
  OpCheckOptions& Bind(std::string_view name, T& object) {
    std::erase_if(hosts, [&](const auto& host) { return host.name == name; });
    hosts.push_back(KernelEnvironment::HostObject::Of(name, object));
    return *this;
  }

  uint64_t seed = DefaultSeed();

  // The back end under test. It is compared with the reference.
  Backend backend = Backend::kCpu;

  // Kernels run on one thread and on this many. Three share work unevenly.
  int threads = 3;

  // Only the examples and the kernels: what depends on the instruction set.
  bool kernels_only = false;

  // Only kernels and derivatives on the ordinary float samples: what changes most with the seed.
  bool values_only = false;

  // Told of each step before it starts, so that a crash can be placed.
  std::function<void(Check check, const std::string& sample)> on_step;

  // Filled in by Bind.
  std::vector<KernelEnvironment::HostObject> hosts;
};

struct OpFailure {
  Check check;
  std::string slot;  // The input or output at fault, if there is one. In a list: "X[1]".
  std::string message;
};

struct OpReport {
  explicit operator bool() const { return failures.empty(); }

  bool Ran(Check check) const { return runs[static_cast<int>(check)] > 0; }
  bool Failed(Check check) const;

  // Each keeps only the first of its kind.
  void Add(const OpFailure& failure);
  void Note(const std::string& note);
  void Merge(const OpReport& other);

  std::string type;
  std::array<int, kCheckCount> runs = {};  // By check: on how many samples it reached a verdict.
  std::vector<OpFailure> failures;
  std::vector<std::string> notes;  // "first order only", "float32 only", "tolerance 0.001".
  bool skipped = false;            // It cannot run here, and a note says why.
};

// The verdict and the notes, then a line for each failure.
std::string ToString(const OpReport& report);
std::ostream& operator<<(std::ostream& out, const OpReport& report);

// Runs every check in this process, on its instruction set. A `_grad` operator stands for its
// forward operator, through which it is checked. Only an unknown type is an Error.
OpReport CheckOperator(std::string_view type, const OpCheckOptions& options = {});

// The operator's own record, and its `_grad` operator's if there is one.
std::vector<const OpDef*> RecordsOf(const OpDef& def);

}  // namespace opgrad::testing
