// The checks of one use of an operator. Each throws an Error if it fails.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "opgrad/framework/testing/expected.h"
#include "opgrad/framework/testing/gradient_check.h"
#include "opgrad/framework/testing/guarded_kernel.h"

namespace opgrad::testing {

class UseChecks {
 public:
  // Runs the kernels on guarded memory, and then the reference. An Error other than a SlotError
  // means that the operator refuses this use.
  UseChecks(const OpUse& use, const OpCheckOptions& options);

  // Whether some output has a gradient to pass to some input.
  bool differentiable() const { return !wanted_.empty(); }

  bool OutputsAreFinite() const;

  // Whether the outputs that have a gradient hold NaN, and nothing else.
  bool OutputsAreAllNaN() const;

  // Whether the operator has said, in any check so far, that it needs to know some size.
  bool needs_sizes() const { return needs_sizes_; }

  // Compares the outputs with an example's. Returns false if those do not fit their dtypes.
  bool Example(const std::vector<CaseTensor>& stated) const;

  // Each kernel, and the back end as a whole, against the reference.
  void Kernels();

  // Appends the backward ops, and then checks them as Kernels does. The checks below need both to
  // have passed if they are to cover gradients.
  void AddGradients();
  void GradientKernels();

  void UnknownSizes();

  void Subsets();

  // `check` is CheckBackward or one of its kind.
  CheckResult Derivative(decltype(&CheckBackward) check, bool unknown_sizes);

 private:
  ExecutorOptions Where(int threads = 1) const { return {options_.backend, threads}; }
  void CompareOutputs(const std::string& context, const std::vector<Tensor>& actual);
  void CompareGradients(const std::string& context, const std::vector<Tensor>& actual,
                        const std::vector<int>& subset);
  void RunDeclared(const OpUse& use, const std::vector<Shape>& shapes);

  const OpUse& use_;
  const OpCheckOptions& options_;
  UseProgram program_;
  std::vector<KernelRun> kernel_runs_;
  Expected outputs_;
  std::vector<int> wanted_;  // The inputs that get a gradient.
  std::vector<int> every_;   // Each position in `wanted_`.
  std::vector<Tensor> output_gradients_;
  Vars gradient_vars_;
  std::optional<Expected> gradients_;
  bool needs_sizes_ = false;
};

}  // namespace opgrad::testing
