// Export rules for norms, recurrent cells and random operators.

#include "opgrad/tools/onnx/export/rule.h"

namespace opgrad::onnx::exporting {
namespace {

Value AlongAxis(const Op& op, std::string_view type) {
  if (op.shape("X").rank() == 0) return {};
  return Emit(type, {op.Input("X")}, {{"axis", NodeAttr::Int(op.Axis())}});
}

// ONNX's norms have a float32 epsilon, and a scale that is not optional.
bool SuitsOnnxNorm(const Op& op) { return op.dtype() == DType::kFloat32 && op.Has("Scale"); }

Value LayerNorm(const Op& op) {
  if (!SuitsOnnxNorm(op)) return {};
  return Emit(
      "LayerNormalization", {op.Input("X"), op.Input("Scale"), op.Input("Bias")},
      {{"axis", NodeAttr::Int(op.Axis())}, {"epsilon", NodeAttr::Float(op.Float("epsilon"))}});
}

Value BatchNorm(const Op& op) {
  const bool fixed = op.Has("Mean") && !op.Bool("training");
  if (!SuitsOnnxNorm(op) || !op.Has("Bias") || !fixed || op.Axis() != 1) return {};
  const Values inputs = op.AllInputs();
  return Emit("BatchNormalization", {inputs.begin(), inputs.end()},
              {{"epsilon", NodeAttr::Float(op.Float("epsilon"))}});
}

// The arguments that LSTM and GRU share. `order` lists opgrad's gates as ONNX orders them.
class Cell {
 public:
  Cell(const Op& op, Ints order) : op_(op), order_(std::move(order)) {
    OPGRAD_REQUIRE(hidden() != kUnknown,
                   "needs to know the size of its state. Declare it in place of -1.");
  }

  Values Run(std::string_view type, const std::vector<const char*>& states, NodeAttrs attrs) const {
    const auto weight = [&](const char* slot) { return Gates(Transpose(op_.Input(slot), {1, 0})); };
    const Value biases =
        Emit("Concat", {Bias("BiasIh"), Bias("BiasHh")}, {{"axis", NodeAttr::Int(1)}});
    std::vector<Arg> inputs = {TimeFirst(op_.Input("X")), weight("WeightIh"), weight("WeightHh"),
                               biases, Value()};
    for (const char* slot : states) {
      inputs.emplace_back(op_.Has(slot) ? Unsqueeze(op_.Input(slot), {0}) : Value());
    }
    attrs["hidden_size"] = NodeAttr::Int(hidden());
    Values results = EmitAll(type, inputs, attrs, std::vector(states.size() + 1, op_.dtype()));
    results[0] = TimeFirst(Squeeze(results[0], {1}));
    for (size_t i = 1; i < results.size(); ++i) results[i] = Squeeze(results[i], {0});
    return results;
  }

 private:
  int64_t hidden() const { return op_.shape("WeightHh")[0]; }

  Value TimeFirst(const Value& x) const {
    return op_.Bool("batch_first") ? Transpose(x, {1, 0, 2}) : x;
  }

  // Reorders the first axis, and adds one for the direction.
  Value Gates(const Value& x) const {
    Ints rows;
    for (int64_t gate : order_) {
      for (int64_t unit = 0; unit < hidden(); ++unit) rows.push_back(gate * hidden() + unit);
    }
    return Unsqueeze(Emit("Gather", {x, rows}), {0});
  }

  Value Bias(const char* slot) const {
    if (op_.Has(slot)) return Gates(op_.Input(slot));
    return op_.graph().Constant(Tensor::Full({1, std::ssize(order_) * hidden()}, 0, op_.dtype()));
  }

  const Op& op_;
  Ints order_;
};

Values Lstm(const Op& op) { return Cell(op, {0, 3, 1, 2}).Run("LSTM", {"H0", "C0"}, {}); }

Values Gru(const Op& op) {
  return Cell(op, {1, 0, 2}).Run("GRU", {"H0"}, {{"linear_before_reset", NodeAttr::Int(1)}});
}

Value Draw(const Op& /*op*/) {
  Fail("draws random numbers, which no ONNX runtime would repeat. Feed them as an input.");
}

Value Exchange(const Op& /*op*/) {
  Fail("needs the other ranks of a job, which an ONNX runtime does not have.");
}

Value Dropout(const Op& op) {
  OPGRAD_REQUIRE(
      !op.Bool("training") || op.Float("p") == 0,
      "is random while training. Export the program's ForInference(), or give --inference.");
  return op.Input("X");
}

const Rules kRules = {
    {"all_gather_sized", Exchange},
    {"all_reduce", Exchange},
    {"broadcast", Exchange},
    {"batch_norm", BatchNorm},
    {"dropout", Dropout},
    {"gru", Gru},
    {"layer_norm", LayerNorm},
    {"log_softmax", [](const Op& op) { return AlongAxis(op, "LogSoftmax"); }},
    {"lstm", Lstm},
    {"normal", Draw},
    {"random_key", Draw},
    {"softmax", [](const Op& op) { return AlongAxis(op, "Softmax"); }},
    {"uniform", Draw},
};

}  // namespace
}  // namespace opgrad::onnx::exporting
