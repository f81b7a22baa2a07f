// One use of an operator with values for its inputs, and the program that runs it.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/testing/op_check.h"

namespace opgrad::testing {

// An Error that blames an input or an output.
struct SlotError : Error {
  SlotError(std::string slot, const std::string& message) : Error(message), slot(std::move(slot)) {}

  std::string slot;
};

// `name`, or for a gradient that of the input it belongs to.
std::string BlamedSlot(std::string name);

// Throws a SlotError that joins the three, unless `mismatch` is empty.
void RequireMatch(std::string_view context, const std::string& name, const std::string& mismatch);

// The slot's name, or "X[1]" in a list.
std::string NameIn(const SlotDef& slot, size_t index);

struct OpUse {
  struct Input {
    const SlotDef* slot;
    std::string name;
    Tensor value;
  };

  void Add(const SlotDef& slot, const Tensor& value);
  std::vector<Tensor> values() const;
  bool Has(DType dtype) const;

  // The inputs that get a gradient.
  std::vector<int> Differentiable() const;

  // Appends the op, on a Var for each input. A constant takes the place of each static one, unless
  // `feed_static`. Returns every output.
  Vars AddTo(const Program& program, const Vars& vars, bool feed_static = false) const;

  const OpDef* def;
  Attrs attrs;
  std::vector<Input> inputs;
};

// The shapes of the inputs, with -1 for each size that `hide(input, axis)` picks.
std::vector<Shape> DeclaredShapes(const OpUse& use, const std::function<bool(size_t, int)>& hide);

// Of the op that was last added to `program`: the outputs that a gradient may start from.
std::vector<int> DifferentiableOutputs(const Program& program);

class UseProgram {
 public:
  // Given `declared` shapes, the inputs have those, and static ones are fed too.
  UseProgram(const OpUse& use, const OpCheckOptions& options,
             const std::optional<std::vector<Shape>>& declared = {});

  const Program& program() const { return program_; }
  const Vars& inputs() const { return inputs_; }
  const Vars& outputs() const { return outputs_; }
  const std::vector<std::string>& output_names() const { return output_names_; }
  const std::vector<int>& differentiable_outputs() const { return differentiable_outputs_; }

  // Adds an input for the gradient of each output for which `gradients` defines one, and returns
  // the gradients of the inputs `wanted`.
  Vars AddGradients(const std::vector<Tensor>& gradients, const std::vector<int>& wanted);

  // With `jitter`, on Jittered values.
  std::vector<Tensor> Run(const Vars& fetches, const ExecutorOptions& where,
                          const std::optional<RandomKey>& jitter = {}, int64_t step = 0) const;

 private:
  const OpCheckOptions& options_;
  Program program_;
  Vars inputs_;
  Vars outputs_;
  std::vector<std::string> output_names_;
  std::vector<int> differentiable_outputs_;
  Vars fed_;
  std::vector<Tensor> values_;
};

}  // namespace opgrad::testing
