#pragma once

#include <string_view>
#include <vector>

#include "opgrad/framework/graph/apply.h"
#include "opgrad/framework/registry/op_info.h"

namespace opgrad {

// What a body sees: the op's attributes, and its inputs as Vars to compute with. A body may branch
// on ranks, dtypes and attributes. Sizes may be unknown, so it computes with them as Size.
class OpContext : public OpInfo {
 public:
  OpContext(const OpInfo& op, Graph& graph, const std::vector<std::vector<VarId>>& inputs);

  // The program that the body adds its ops to.
  const Program& program() const { return program_; }

  // Empty if the slot is.
  Var Input(std::string_view slot, int index = 0) const;
  Vars Inputs(std::string_view slot) const;

  // An attribute declared with SizesAttr, however it was given.
  Sizes SizesAttr(std::string_view name) const;

  // The parameter at `position` of a body that takes Vars.
  Var Positional(size_t position) const;

 private:
  Program program_;
  std::vector<Vars> inputs_;
};

// The op that writes `var`, if it has this type.
std::optional<OpContext> ProducerOf(const Var& var, std::string_view type);

// The one value that all elements of `var` are known to have.
std::optional<double> UniformValue(const Var& var);

// If `var` is a transpose that has not been copied: its axes in the order in which they lie, so
// that transposing it by them costs nothing. Otherwise empty.
std::vector<int64_t> StorageOrder(const Var& var);

// What a gradient rule sees: also the forward outputs, and their gradients.
class GradContext : public OpContext {
 public:
  // `gradients` has an empty Var for an output that nothing used. `wanted` goes by input.
  GradContext(const OpContext& op, std::vector<Vars> outputs, std::vector<Vars> gradients,
              std::vector<std::vector<bool>> wanted);

  Var Output(std::string_view slot, int index = 0) const;
  Vars Outputs(std::string_view slot) const;

  // The gradient of an output; zeros if nothing used it.
  Var Grad(std::string_view slot, int index = 0) const;
  Vars Grads(std::string_view slot) const;

  // Whether anything used this output, and whether this input's gradient is wanted. A rule need not
  // ask: what it computes in vain is pruned.
  bool Used(std::string_view slot, int index = 0) const;
  bool Wanted(std::string_view slot, int index = 0) const;

  // The parameter at `position` of a rule that takes Vars: dy, y, then the inputs.
  Var Positional(size_t position) const;

 private:
  int OutputSlot(std::string_view slot) const;

  std::vector<Vars> outputs_;
  std::vector<Vars> gradients_;
  std::vector<std::vector<bool>> wanted_;
};

}  // namespace opgrad
