#pragma once

#include <string>
#include <vector>

#include "opgrad/framework/testing/op_use.h"
#include "opgrad/framework/testing/scenario.h"

namespace opgrad::testing {

// A variable in a slot of the op under test.
struct SlotVar {
  const SlotDef* slot;
  std::string name;  // The slot's, or "X[1]" in a list.
  Var var;
};

using SlotVariables = std::vector<SlotVar>;

Vars VarsOf(const SlotVariables& slots);

// A scenario in one setting, with its inputs drawn. Every failure is an Error.
class Trial {
 public:
  Trial(const Scenario& scenario, const Setting& setting);

  const OpDef& def() const { return *use_.def; }

  // In the order of the record's slots.
  const SlotVariables& inputs() const { return inputs_; }
  const NamedTensors& input_values() const { return input_values_; }

  // Adds the op to `program`, on a Var for each of inputs(), and returns its outputs.
  SlotVariables AddOp(const Program& program, const Vars& inputs) const;

  // The same on inputs() themselves, in the program that Run runs.
  SlotVariables AddOp() const;

  // Of the entries of `given`, the one for each of `vars`, or null. A list must be given whole.
  static std::vector<const Values*> Match(const std::vector<SlotValues>& given,
                                          const SlotVariables& vars);

  // As written, or drawn from a key that `name` selects.
  Tensor Resolve(const Values& values, const std::string& name, const SlotDef& slot) const;

  // The values of `fetches`, which must not depend on the layout of the feeds.
  std::vector<Tensor> Run(const SlotVariables& fetches) const;

  // Requires `actual` to be as `expected` says.
  void Compare(const SlotVar& fetch, const Tensor& actual, const Values& expected) const;

 private:
  DType DTypeFor(const Values& values, DTypes accepted) const;

  const Scenario& scenario_;
  Setting setting_;  // With the dtype of the op, if its inputs name their own.
  OpUse use_;
  Program program_;
  SlotVariables inputs_;
  NamedTensors input_values_;
};

}  // namespace opgrad::testing
