// lstm and gru, unrolled over their length. That is known only at planning, so their derivatives of
// every order are one more operator, whose body unrolls and differentiates then.

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

constexpr const char* kCellSlots[] = {"X", "WeightIh", "WeightHh", "BiasIh", "BiasHh", "H0", "C0"};

void RecurrentInputs(OpBuilder& record) {
  record.Input("X")
      .Input("WeightIh")
      .Input("WeightHh")
      .Input("BiasIh", kOptional)
      .Input("BiasHh", kOptional)
      .Input("H0", kOptional)
      .Attr("batch_first", false, "Whether X and Out are [N, T, ...] in place of [T, N, ...].");
}

int TimeAxis(const OpInfo& op) { return op.Bool("batch_first") ? 1 : 0; }

bool IsLstm(const OpInfo& op) {
  return (op.def().FindAttr("cell") != nullptr ? op.String("cell") : op.def().type) == "lstm";
}

// The shapes of Out and of each final state.
std::vector<Shape> RecurrentShapes(const OpInfo& op) {
  const int64_t gates = IsLstm(op) ? 4 : 3;
  const Shape& x = op.shape("X");
  OPGRAD_REQUIRE(x.rank() == 3, op.Describe("X"),
                 "; it must have three axes: ", TimeAxis(op) == 0 ? "steps, batch" : "batch, steps",
                 " and inputs.");
  OPGRAD_REQUIRE(op.shape("WeightHh").rank() == 2, op.Describe("WeightHh"),
                 "; it must be a matrix.");
  const int64_t hidden = op.shape("WeightHh")[0], width = MultiplySizes(gates, hidden);
  const auto check = [&](const char* slot, const Shape& wanted) {
    OPGRAD_REQUIRE(!op.Has(slot) || Compatible(op.shape(slot), wanted), op.Describe(slot), "; for ",
                   gates, " gates of ", hidden, " units (WeightHh's rows) and an X of ", x,
                   " it must be ", wanted, ".");
  };
  check("WeightHh", {hidden, width});
  check("WeightIh", {x[2], width});
  check("BiasIh", {width});
  check("BiasHh", {width});
  const Shape out = {x[0], x[1], hidden}, state = {x[1 - TimeAxis(op)], hidden};
  check("H0", state);
  if (!IsLstm(op)) return {out, state};
  check("C0", state);
  return {out, state, state};
}

Var Plus(const Var& x, const Var& y) { return x && y ? x + y : x ? x : y; }

Var InitialState(const OpContext& op, std::string_view slot) {
  if (op.Has(slot)) return op.Input(slot);
  const Sizes shape = {op.Input("X").size(1 - TimeAxis(op)), op.Input("WeightHh").size(0)};
  return FillConstant(op.program(), shape, 0, op.dtype());
}

// Stacks the h that step(x WeightIh + bias) returns for each x in turn. One product serves all
// steps.
template <typename Step>
Var Unroll(const OpContext& op, const Var& bias, const Step& step) {
  const Var x = op.Input("X");
  if (x.size(TimeAxis(op)).value() == 0) {
    return FillConstant(op.program(), {x.size(0), x.size(1), op.Input("WeightHh").size(0)}, 0,
                        op.dtype());
  }
  Vars outputs;
  for (const Var& input : Unstack(Plus(MatMul(x, op.Input("WeightIh")), bias), TimeAxis(op))) {
    outputs.push_back(step(input));
  }
  return Stack(outputs, TimeAxis(op));
}

Vars UnrollLstm(const OpContext& op) {
  Var h = InitialState(op, "H0"), c = InitialState(op, "C0");
  const Var bias = Plus(op.Input("BiasIh"), op.Input("BiasHh"));
  const Var out = Unroll(op, bias, [&](const Var& input) {
    const Vars gate = Split(input + Gemm(h, op.Input("WeightHh")), 4, 1);
    c = Sigmoid(gate[1]) * c + Sigmoid(gate[0]) * Tanh(gate[2]);
    return h = Sigmoid(gate[3]) * Tanh(c);
  });
  return Vars{out, h, c};
}

Vars UnrollGru(const OpContext& op) {
  Var h = InitialState(op, "H0");
  const Var out = Unroll(op, op.Input("BiasIh"), [&](const Var& input) {
    const Vars fresh = Split(input, 3, 1);
    const Vars past = Split(Plus(Gemm(h, op.Input("WeightHh")), op.Input("BiasHh")), 3, 1);
    const Var candidate = Tanh(fresh[2] + Sigmoid(fresh[0] + past[0]) * past[2]);
    return h = candidate + Sigmoid(fresh[1] + past[1]) * (h - candidate);
  });
  return Vars{out, h};
}

Vars UnrollCell(const OpContext& op) { return IsLstm(op) ? UnrollLstm(op) : UnrollGru(op); }

// The variables of the slots that lstm and gru have, with an empty Var for each empty slot.
Vars CellInputs(const OpContext& op) {
  Vars inputs;
  for (const char* slot : kCellSlots) {
    if (op.def().InputIndex(slot) >= 0) inputs.push_back(op.Input(slot));
  }
  return inputs;
}

// The gradient of all three operators: the derivative of the next order.
Vars NextDerivative(const GradContext& op) {
  const bool first = op.def().FindAttr("order") == nullptr;
  Vars gradients = CellInputs(op), seeds = first ? Vars() : op.Inputs("Seeds");
  std::vector<Operands> inputs(gradients.begin(), gradients.end());
  gradients.insert(gradients.end(), seeds.begin(), seeds.end());
  for (const SlotDef& output : op.def().outputs) {
    std::ranges::copy(op.Grads(output.name), std::back_inserter(seeds));
  }
  inputs.resize(std::size(kCellSlots));
  inputs.emplace_back(seeds);
  const Vars results = ApplyAll("recurrent_derivative", inputs,
                                {{"cell", IsLstm(op) ? "lstm" : "gru"},
                                 {"order", first ? 1 : op.Int("order") + 1},
                                 {"batch_first", op.Bool("batch_first")}});
  auto result = results.begin();
  for (Var& gradient : gradients) {
    if (gradient) gradient = *result++;
  }
  return gradients;
}

// Each order takes a seed for each result of the one before, and gives a result for each of that
// one's inputs.
std::vector<Shape> DerivativeShapes(const OpInfo& op) {
  OPGRAD_REQUIRE(IsLstm(op) || !op.Has("C0"), "a GRU has no cell state. Leave C0 empty.");
  std::vector<Shape> inputs, results = RecurrentShapes(op);
  for (const char* slot : kCellSlots) {
    if (op.Has(slot)) inputs.push_back(op.shape(slot));
  }
  int seed = 0;
  for (int64_t order = 0; order < op.Int("order"); ++order) {
    for (const Shape& wanted : std::exchange(results, inputs)) {
      OPGRAD_REQUIRE(seed < op.Count("Seeds"), "there are too few Seeds for order ",
                     op.Int("order"), ".");
      OPGRAD_REQUIRE(Compatible(op.shape("Seeds", seed), wanted), op.Describe("Seeds", seed),
                     "; it must be ", wanted, ".");
      inputs.push_back(op.shape("Seeds", seed++));
    }
  }
  OPGRAD_REQUIRE(seed == op.Count("Seeds"), "order ", op.Int("order"), " takes ", seed,
                 " Seeds, but there are ", op.Count("Seeds"), ".");
  return results;
}

// The planner merges the steps that this unrolls with those of the forward op.
Vars UnrollDerivative(const OpContext& op) {
  Vars inputs = CellInputs(op), results = UnrollCell(op);
  std::erase_if(inputs, std::logical_not());
  const Vars all_seeds = op.Inputs("Seeds");
  for (auto next = all_seeds.begin(); next != all_seeds.end();) {
    const Vars seeds(next, next + std::ssize(results));
    next += std::ssize(results);
    results = Grad(results, inputs, {.grad_outputs = seeds});
    inputs.insert(inputs.end(), seeds.begin(), seeds.end());
  }
  return results;
}

void Recurrent(OpBuilder& record) {
  record.With(RecurrentInputs)
      .Output("Out")
      .Output("H")
      .Shape(RecurrentShapes)
      .Body(&UnrollCell)
      .Gradient(&NextDerivative);
}

}  // namespace

OPGRAD_REGISTER_OP(lstm)
    .Doc(
        "One layer of a long short-term memory, as in PyTorch. Each step cuts x WeightIh + BiasIh "
        "+ h WeightHh + BiasHh into i, f, g and o, and sets c = sigmoid(f) c + sigmoid(i) tanh(g) "
        "and h = sigmoid(o) tanh(c). X is [T, N, I]. WeightIh is [I, 4H] and WeightHh [H, 4H], the "
        "transposes of PyTorch's; the biases are [4H]. The state starts as H0 and C0, [N, H], or "
        "as zeros. Out, [T, N, H], holds each step's h, and H and C the last state. T may be -1; "
        "each length gets its own plan.")
    .With(Recurrent)
    .Input("C0", kOptional)
    .Output("C")
    .Example({{"X", {{{1.0}}}},
              {"WeightIh", {{0.0, 0.0, 1.0, 0.0}}},
              {"WeightHh", {{0.0, 0.0, 0.0, 0.0}}}},
             {{"Out", {{{0.1816997}}}}, {"H", {{0.1816997}}}, {"C", {{0.3807971}}}})
    .Sample({{"X", Draw({3, 2, 4})},
             {"WeightIh", Draw({4, 12})},
             {"WeightHh", Draw({3, 12})},
             {"BiasIh", Draw({12})},
             {"BiasHh", Draw({12})},
             {"H0", Draw({2, 3})},
             {"C0", Draw({2, 3})}})
    .Sample({{"X", Draw({3, 2, 1})}, {"WeightIh", Draw({1, 8})}, {"WeightHh", Draw({2, 8})}},
            {{"batch_first", true}})
    .Sample({{"X", Draw({0, 2, 1})},
             {"WeightIh", Draw({1, 4})},
             {"WeightHh", Draw({1, 4})},
             {"C0", Draw({2, 1})}})
    .Invalid({{"X", Draw({3, 2, 5})}, {"WeightIh", Draw({8, 5})}, {"WeightHh", Draw({2, 8})}}, {},
             "must be [5, 8]");

OPGRAD_REGISTER_OP(gru)
    .Doc(
        "One layer of a gated recurrent unit, as in PyTorch. Each step cuts x WeightIh + BiasIh "
        "into xr, xz and xn, and h WeightHh + BiasHh into hr, hz and hn. With r = sigmoid(xr + "
        "hr), z = sigmoid(xz + hz) and n = tanh(xn + r hn), it sets h = (1 - z) n + z h. The slots "
        "are those of lstm, with 3H in place of 4H and no cell state.")
    .With(Recurrent)
    .Example({{"X", {{{1.0}}}}, {"WeightIh", {{0.0, 0.0, 1.0}}}, {"WeightHh", {{0.0, 0.0, 0.0}}}},
             {{"Out", {{{0.3807971}}}}, {"H", {{0.3807971}}}})
    .Sample({{"X", Draw({3, 2, 4})},
             {"WeightIh", Draw({4, 9})},
             {"WeightHh", Draw({3, 9})},
             {"BiasIh", Draw({9})},
             {"BiasHh", Draw({9})},
             {"H0", Draw({2, 3})}})
    .Sample({{"X", Draw({3, 2, 1})}, {"WeightIh", Draw({1, 6})}, {"WeightHh", Draw({2, 6})}},
            {{"batch_first", true}})
    .Invalid({{"X", Draw({3, 2, 1})},
              {"WeightIh", Draw({1, 6})},
              {"WeightHh", Draw({2, 6})},
              {"H0", Draw({3, 2})}},
             {}, "must be [2, 2]")
    .Invalid({{"X", Draw({3, 1})}, {"WeightIh", Draw({1, 6})}, {"WeightHh", Draw({2, 6})}}, {},
             "three axes");

OPGRAD_REGISTER_OP(recurrent_derivative)
    .Doc(
        "What differentiating lstm or gru appends. Order 1 takes in Seeds a gradient for each of "
        "the cell's outputs, and gives one for each of its inputs that is present. Each further "
        "order is the gradient of the one before: it takes that one's Seeds and then one for each "
        "of its results, and gives a gradient for each of its inputs, Seeds included.")
    .With(RecurrentInputs)
    .Input("C0", kOptional)
    .Input("Seeds", kDuplicable)
    .Output("Out", kDuplicable)
    .RequiredAttr("cell", AttrType::kString, "The operator that is differentiated.")
    .OneOf({"lstm", "gru"})
    .Attr("order", 1, "How many times.")
    .Range(1)
    .Shape(DerivativeShapes)
    .Body(&UnrollDerivative)
    .Gradient(&NextDerivative)
    .Example({{"X", {{{2.0}}}},
              {"WeightIh", {{0.0, 0.0, 0.0}}},
              {"WeightHh", {{0.0, 0.0, 0.0}}},
              {"Seeds", {{{0.0}}}},
              {"Seeds", {{1.0}}}},
             {{"Out", {{{0.0}}}}, {"Out", {{0.0, 0.0, 1.0}}}, {"Out", {{0.0, 0.0, 0.0}}}},
             {{"cell", "gru"}})
    .Sample({{"X", Draw({2, 1, 2})},
             {"WeightIh", Draw({2, 4})},
             {"WeightHh", Draw({1, 4})},
             {"C0", Draw({1, 1})},
             {"Seeds", Draw({2, 1, 1})},
             {"Seeds", Draw({1, 1})},
             {"Seeds", Draw({1, 1})}},
            {{"cell", "lstm"}})
    .Invalid({{"X", Draw({2, 1, 2})},
              {"WeightIh", Draw({2, 3})},
              {"WeightHh", Draw({1, 3})},
              {"Seeds", Draw({2, 1, 1})}},
             {{"cell", "gru"}}, "too few Seeds");

}  // namespace opgrad
