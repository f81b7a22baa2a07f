// Writes each op by its rule, or else as its body.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "opgrad/framework/graph/body.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/runtime/executor.h"
#include "opgrad/tools/onnx/export/rule.h"
#include "opgrad/tools/onnx/onnx.h"
#include "opgrad/tools/onnx/write_model.h"

namespace opgrad {
namespace onnx::exporting {
namespace {

// A body that unrolls a loop counts on running at planning, when sizes are known.
ExpandedBody BodyOf(const OpInfo& op) try { return ExpandBody(op); } catch (const Error&) {
  const auto known = [](const Argument& input) { return input.type.shape.known(); };
  OPGRAD_REQUIRE(std::ranges::all_of(op.input_arguments() | std::views::join, known),
                 "needs to know its inputs' sizes. Declare them in place of -1.");
  throw;
}

// The inputs whose own refusals are listed with that of `op`. A random op speaks for its key.
Values BlamedInputs(const Op& op) {
  Values inputs = op.AllInputs();
  if (op.def().random) {
    const int key = op.Input(builtin::kKeySlot).id;
    std::erase_if(inputs, [&](const Value& input) { return input.id == key; });
  }
  return inputs;
}

// A program whose weights are in another file starts them as NaN.
bool IsLeftOut(const VarNode& state) {
  return state.init && state.init->kind == Init::kConstant && std::isnan(state.init->a);
}

class Exporter {
 public:
  Model Run(const Program& program, const Scope& scope, const Vars& outputs) {
    OPGRAD_REQUIRE(!outputs.empty(), "there is no output to export.");
    const Graph& graph = program.graph();
    Values values(graph.vars.size());
    for (size_t id = 0; id < values.size(); ++id) {
      const VarNode& var = graph.vars[id];
      if (var.kind == VarNode::kInput) values[id] = out_.Input(var.name, var.type);
      if (var.kind == VarNode::kState) values[id] = out_.State(var.name, var.type);
    }
    for (size_t index = 0; index < graph.ops.size(); ++index) {
      place_ = ToString(graph.OriginOf(index));
      Write(graph, graph.ops[index], values);
    }
    // Outputs go first, so that they keep their names where variables share a value.
    for (const Var& output : outputs) {
      const VarId id = graph.Resolve(output);
      out_.Name(values[id], graph.vars[id].name);
      out_.Output(values[id], graph.vars[id].name, graph.vars[id].type);
    }
    for (size_t id = 0; id < values.size(); ++id) {
      if (values[id]) out_.Name(values[id], graph.vars[id].name);
    }
    std::optional<Executor> initial;
    return out_.Finish([&](const std::string& name, const TensorType& type) {
      OPGRAD_REQUIRE(scope.Has(name) || !IsLeftOut(graph.vars[graph.Find(name)]), "the values of ",
                     Quoted(name), " are not in the program. Load its weights or a checkpoint.");
      if (!scope.Has(name) && !initial) initial.emplace(program);
      const Tensor value = (scope.Has(name) ? scope : initial->scope()).Get(name);
      OPGRAD_REQUIRE(value.type() == type, Quoted(name), " is ", type,
                     " in the program, but the scope holds ", value.type(), ".");
      return value;
    });
  }

 private:
  // `values` go by the variables of `graph`.
  void Write(const Graph& graph, const OpNode& node, Values& values) {
    const Rule* rule = FindRule(node.def->type);
    const Op op(graph.Info(node), out_, InputsOf(graph, node, values, rule));
    const std::vector<VarId> outputs = AllVars(node.outputs);
    Values results;
    std::string reason;
    try {
      if (rule != nullptr) results = rule->write(op).values;
      results.resize(outputs.size());
      if (!std::ranges::all_of(results, &Value::operator bool)) {
        FillFromBody(op, AllVars(node.inputs), values, results);
      }
    } catch (const Error& error) {
      reason = StrCat(node.def->type, " ", error.what());
    }
    results.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const DType dtype = graph.vars[outputs[i]].type.dtype;
      values[outputs[i]] = results[i] ? Cast(results[i], dtype)
                                      : out_.Refuse({place_, reason}, BlamedInputs(op), dtype);
    }
  }

  static std::vector<Values> InputsOf(const Graph& graph, const OpNode& node, const Values& values,
                                      const Rule* rule) {
    std::vector<Values> inputs(node.inputs.size());
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      const bool widens =
          rule != nullptr && rule->narrow == Rule::kWiden && node.def->inputs[slot].dtypes.empty();
      for (VarId id : node.inputs[slot]) {
        Value value = values[id];
        value.shape = graph.vars[id].type.shape;
        const bool narrow = value.dtype == DType::kBool || value.dtype == DType::kUint8;
        inputs[slot].push_back(widens && narrow ? Cast(value, DType::kInt32) : value);
      }
    }
    return inputs;
  }

  void FillFromBody(const Op& op, const std::vector<VarId>& inputs, const Values& values,
                    Values& results) {
    OPGRAD_REQUIRE(op.def().body, "has no counterpart in ONNX, and no body.");
    const ExpandedBody body = BodyOf(op);
    const DefinitionScope nesting(*body.graph);
    Values inner(body.graph->vars.size());
    std::ranges::transform(inputs, inner.begin(), [&](VarId id) { return values[id]; });
    for (const OpNode& node : body.graph->ops) Write(*body.graph, node, inner);
    const std::vector<VarId> outputs = AllVars(body.outputs);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) results[i] = inner[outputs.at(i)];
    }
  }

  GraphBuilder out_;
  std::string place_;  // Of the program's op that is being written.
};

}  // namespace
}  // namespace onnx::exporting

void ExportOnnx(const std::string& path, const Program& program, const Scope& scope,
                const Vars& outputs) {
  onnx::WriteModel(onnx::exporting::Exporter().Run(program, scope, outputs), path);
}

std::string ExportOnnxBytes(const Program& program, const Scope& scope, const Vars& outputs) {
  return onnx::SerializeModel(onnx::exporting::Exporter().Run(program, scope, outputs));
}

}  // namespace opgrad
