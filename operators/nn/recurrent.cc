// lstm and gru, unrolled over their length. Each has a `_grad` op that is only its body's gradient:
// that keeps a program small, and puts off the unrolling until planning, when the length is known.

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

void Recurrent(OpBuilder& record) {
  record.Input("X")
      .Input("WeightIh")
      .Input("WeightHh")
      .Input("BiasIh", kOptional)
      .Input("BiasHh", kOptional)
      .Input("H0", kOptional)
      .Output("Out", kNotInGradient)
      .Output("H", kNotInGradient)
      .Attr("batch_first", false, "Whether X and Out are [N, T, ...] in place of [T, N, ...].");
}

int TimeAxis(const OpInfo& op) { return op.Bool("batch_first") ? 1 : 0; }

// The shapes of Out and of each final state. `states` are the slots of the initial ones.
std::vector<Shape> RecurrentShapes(const OpInfo& op, int64_t gates,
                                   std::initializer_list<const char*> states) {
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
  std::vector<Shape> shapes = {{x[0], x[1], hidden}};
  for (const char* slot : states)
    check(slot, shapes.emplace_back(Shape{x[1 - TimeAxis(op)], hidden}));
  return shapes;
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
  const int64_t length = x.shape()[TimeAxis(op)];
  OPGRAD_REQUIRE(length != kUnknown, op.Describe("X"), "; second derivatives and forward mode ",
                 "need its number of steps. Declare that in place of -1.");
  if (length == 0) {
    return FillConstant(op.program(), {x.size(0), x.size(1), op.Input("WeightHh").size(0)}, 0,
                        op.dtype());
  }
  Vars outputs;
  for (const Var& input : Unstack(Plus(MatMul(x, op.Input("WeightIh")), bias), TimeAxis(op))) {
    outputs.push_back(step(input));
  }
  return Stack(outputs, TimeAxis(op));
}

}  // namespace

OPGRAD_REGISTER_OP(lstm)
    .Doc(
        "One layer of a long short-term memory, as in PyTorch. Each step cuts x WeightIh + BiasIh "
        "+ "
        "h WeightHh + BiasHh into i, f, g and o, and sets c = sigmoid(f) c + sigmoid(i) tanh(g) "
        "and "
        "h = sigmoid(o) tanh(c). X is [T, N, I]. WeightIh is [I, 4H] and WeightHh [H, 4H], the "
        "transposes of PyTorch's; the biases are [4H]. The state starts as H0 and C0, [N, H], or "
        "as "
        "zeros. Out, [T, N, H], holds each step's h, and H and C the last state. T may be -1, "
        "except for second derivatives and forward mode; each length gets its own plan.")
    .With(Recurrent)
    .Input("C0", kOptional)
    .Output("C", kNotInGradient)
    .Shape([](const OpInfo& op) { return RecurrentShapes(op, 4, {"H0", "C0"}); })
    .Body([](const OpContext& op) {
      Var h = InitialState(op, "H0"), c = InitialState(op, "C0");
      const Var bias = Plus(op.Input("BiasIh"), op.Input("BiasHh"));
      const Var out = Unroll(op, bias, [&](const Var& input) {
        const Vars gate = Split(input + Gemm(h, op.Input("WeightHh")), 4, 1);
        c = Sigmoid(gate[1]) * c + Sigmoid(gate[0]) * Tanh(gate[2]);
        return h = Sigmoid(gate[3]) * Tanh(c);
      });
      return Vars{out, h, c};
    })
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

OPGRAD_REGISTER_OP(lstm_grad).Body(GradientOfBody);

OPGRAD_REGISTER_OP(gru)
    .Doc(
        "One layer of a gated recurrent unit, as in PyTorch. Each step cuts x WeightIh + BiasIh "
        "into "
        "xr, xz and xn, and h WeightHh + BiasHh into hr, hz and hn. With r = sigmoid(xr + hr), z = "
        "sigmoid(xz + hz) and n = tanh(xn + r hn), it sets h = (1 - z) n + z h. The slots are "
        "those of lstm, with 3H in place of 4H and no cell state.")
    .With(Recurrent)
    .Shape([](const OpInfo& op) { return RecurrentShapes(op, 3, {"H0"}); })
    .Body([](const OpContext& op) {
      Var h = InitialState(op, "H0");
      const Var out = Unroll(op, op.Input("BiasIh"), [&](const Var& input) {
        const Vars fresh = Split(input, 3, 1);
        const Vars past = Split(Plus(Gemm(h, op.Input("WeightHh")), op.Input("BiasHh")), 3, 1);
        const Var candidate = Tanh(fresh[2] + Sigmoid(fresh[0] + past[0]) * past[2]);
        return h = candidate + Sigmoid(fresh[1] + past[1]) * (h - candidate);
      });
      return Vars{out, h};
    })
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

OPGRAD_REGISTER_OP(gru_grad).Body(GradientOfBody);

}  // namespace opgrad
