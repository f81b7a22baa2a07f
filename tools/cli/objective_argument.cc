#include "opgrad/tools/cli/objective_argument.h"

#include <algorithm>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/tools/cli/call_argument.h"
#include "opgrad/tools/cli/predictions.h"

namespace opgrad::cli {

Objectives::Objectives(const Program& program, const std::vector<NamedArray>& data)
    : program_(program), data_(data) {}

std::vector<std::string> Objectives::DefaultInputs(const std::string& type) const {
  if (last_inputs_.size() >= 2) return {last_inputs_[0], last_inputs_[1]};
  std::vector<std::string> results, targets;
  Graph& graph = program_.graph();
  for (Var result : Predictions(program_, program_.inputs())) {
    // A model may end by turning its scores into a class.
    while (!IsFloat(result.dtype()) && graph.vars[result.id()].producer >= 0) {
      const std::vector<VarId> inputs = AllVars(graph.ops[graph.vars[result.id()].producer].inputs);
      if (inputs.empty()) break;
      result = graph.Handle(inputs[0]);
    }
    if (std::ranges::count(results, result.name()) == 0) results.push_back(result.name());
  }
  for (const NamedArray& array : data_) {
    if (!program_.Has(array.name)) targets.push_back(array.name);
  }
  OPGRAD_REQUIRE(results.size() == 1 && targets.size() == 1, "the program's results are [",
                 Join(results), "], and the data that it does not read is [", Join(targets),
                 "]. Say what to compare, as in '", type, "(prediction, target)'.");
  return {results[0], targets[0]};
}

Var Objectives::InputFor(const std::string& name, const SlotDef& slot, const Var& first) const {
  const auto array = std::ranges::find(data_, name, &NamedArray::name);
  if (!program_.Has(name) && array != data_.end()) {
    auto [dtype, shape] = array->value.type();
    if (shape.rank() > 0) shape[0] = kUnknown;
    if (slot.dtypes.empty() && first) dtype = first.dtype();
    if (slot.dtypes.contains(DType::kInt64) && !slot.dtypes.contains(dtype)) dtype = DType::kInt64;
    program_.Input(name, shape, dtype);
  }
  // One number a row may come as a vector or as a column.
  const Var var = program_.var(name);
  if (!first || first.rank() != 2) return var;
  if (slot.dtypes.empty())
    return var.rank() == 1 && first.shape()[1] == 1 ? Unsqueeze(var, 1) : var;
  return IsFloat(var.dtype()) || var.rank() != 2 || var.shape()[1] != 1 ? var : Squeeze(var, 1);
}

Var Objectives::Read(const std::string& text) {
  if (program_.Has(text)) return program_.var(text);
  CallArgument call = ParseCall(text);
  if (call.name == text && FindOp(text) == nullptr) {
    std::vector<std::string> known;
    for (const OpDef* def : RegisteredOps()) known.push_back(def->type);
    for (const Var& result : Predictions(program_, program_.inputs()))
      known.push_back(result.name());
    Fail("there is no variable or operator ", Quoted(text), ".", Suggest(text, known));
  }
  const OpDef& def = GetOp(call.name);
  if (call.inputs.empty()) call.inputs = DefaultInputs(call.name);
  OPGRAD_REQUIRE(call.inputs.size() <= def.inputs.size(), def.type, " takes only the inputs ",
                 Join(NamesOf(def.inputs)), ".");
  const CallSite site(program_, CommandLine());
  Var first;
  std::vector<Operands> inputs;
  for (const std::string& name : call.inputs) {
    const Var input = InputFor(name, def.inputs[inputs.size()], first);
    if (!first) first = input;
    inputs.emplace_back(input);
  }
  last_inputs_ = call.inputs;
  return ApplyAll(def.type, inputs, call.attrs)[0];
}

}  // namespace opgrad::cli
