// LSTM, GRU and RNN. The forms that PyTorch has become opgrad's operators, which take any length.
// The others are unrolled at import.

#include "opgrad/operators/nn/recurrent.h"

#include <algorithm>

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kH0, kC0, kPeepholes };

// An activation's alpha and beta come from the node's lists, which skip those that take none.
struct Activation {
  std::string_view name;
  int settings;
  double alpha, beta;
  Var (*apply)(const Var& x, double alpha, double beta);
};

constexpr Activation kActivations[] = {
    {"Sigmoid", 0, 0, 0, [](const Var& x, double, double) { return Sigmoid(x); }},
    {"Tanh", 0, 0, 0, [](const Var& x, double, double) { return Tanh(x); }},
    {"Relu", 0, 0, 0, [](const Var& x, double, double) { return Relu(x); }},
    {"Softsign", 0, 0, 0, [](const Var& x, double, double) { return x / (1 + Abs(x)); }},
    {"Softplus", 0, 0, 0, [](const Var& x, double, double) { return Softplus(x); }},
    {"Elu", 1, 1, 0, [](const Var& x, double a, double) { return Elu(x, a); }},
    {"LeakyRelu", 1, 0.01, 0, [](const Var& x, double a, double) { return LeakyRelu(x, a); }},
    {"ThresholdedRelu", 1, 1, 0, [](const Var& x, double a, double) { return Where(x > a, x, 0); }},
    {"Affine", 2, 1, 0, [](const Var& x, double a, double b) { return a * x + b; }},
    {"ScaledTanh", 2, 1, 1, [](const Var& x, double a, double b) { return a * Tanh(b * x); }},
    {"HardSigmoid", 2, 0.2, 0.5,
     [](const Var& x, double a, double b) { return Clip(a * x + b, 0, 1); }},
};

// Those of all directions.
std::vector<Activation> NamedActivations(const Call& n) {
  std::vector<Activation> activations;
  for (const std::string& name : n.Attr("activations", NodeAttr::kStrings).strings) {
    const Activation* found = std::ranges::find(kActivations, name, &Activation::name);
    OPGRAD_REQUIRE(found != std::end(kActivations), "there is no activation ", Quoted(name), ".");
    activations.push_back(*found);
  }
  for (int which : {0, 1}) {
    const char* list = which == 0 ? "activation_alpha" : "activation_beta";
    if (!n.Given(list)) continue;
    const std::vector<double>& values = n.Attr(list, NodeAttr::kFloats).floats;
    auto next = values.begin();
    for (Activation& activation : activations) {
      if (activation.settings <= which || next == values.end()) continue;
      (which == 0 ? activation.alpha : activation.beta) = *next++;
    }
  }
  return activations;
}

// One direction of a node, with time as the first axis.
class Cell {
 public:
  Cell(const Call& n, int direction, int directions, bool backward)
      : n_(n),
        direction_(direction),
        backward_(backward),
        lstm_(n.node().type == "LSTM"),
        gru_(n.node().type == "GRU"),
        x_(MoveAxis(n[kX], n.Bool("layout") ? 1 : 0, 0)),
        w_(Own(kW)),
        r_(Own(kR)),
        h_(Own(kH0)),
        c_(Own(kC0)) {
    if (n.Has(kBias)) biases_ = Split(Own(kBias), 2);
    if (gru_ || lstm_) activations_.push_back(kActivations[0]);
    activations_.resize(lstm_ ? 3 : gru_ ? 2 : 1, kActivations[1]);
    usual_ = !n.Given("clip") && !n.Bool("input_forget") && !n.Has(kPeepholes) &&
             (!gru_ || n.Bool("linear_before_reset"));
    if (!n.Given("activations")) return;
    const std::vector<Activation> given = NamedActivations(n);
    OPGRAD_REQUIRE(given.size() >= directions * activations_.size(),
                   "it names too few activations.");
    const auto own = given.begin() + direction * activations_.size();
    usual_ &= std::equal(activations_.begin(), activations_.end(), own,
                         [](const Activation& a, const Activation& b) { return a.name == b.name; });
    std::copy_n(own, activations_.size(), activations_.begin());
  }

  RecurrentResult Run() { return usual_ ? ByOperator() : Unrolled(); }

 private:
  Var Own(Input input) const {
    const bool is_state = input == kH0 || input == kC0;
    return n_.Has(input) ? Gather(n_[input], direction_, is_state && n_.Bool("layout") ? 1 : 0)
                         : Var();
  }

  // From ONNX's order of gates, iofc or zrh, to PyTorch's. A plain RNN is a GRU whose reset gate is
  // held open and whose update gate is held shut, by the bias `hold`.
  Var Reordered(const Var& gates, double hold = 0) const {
    if (!lstm_ && !gru_) {
      return Transpose(Concat({ZerosLike(gates) + hold, ZerosLike(gates) - hold, gates}));
    }
    const Vars g = Split(gates, lstm_ ? 4 : 3);
    return Transpose(Concat(lstm_ ? Vars{g[0], g[2], g[3], g[1]} : Vars{g[1], g[0], g[2]}));
  }

  Var InOwnOrder(const Var& x) const {
    if (!backward_) return x;
    return n_.Has(kLengths) ? ReversedWithin(x, n_[kLengths], 0) : Flip(x, 0);
  }

  RecurrentResult ByOperator() const {
    constexpr double kHold = 1e30;
    const Var zeros = FillConstant(n_.program(), {r_.size(0)}, 0, x_.dtype());
    RecurrentWeights weights{Reordered(w_), Reordered(r_),
                             Reordered(biases_.empty() ? zeros : biases_[0], kHold),
                             biases_.empty() ? Var() : Reordered(biases_[1])};
    Var x = InOwnOrder(x_), left;  // For each step, how many its sequence still has.
    if (n_.Has(kLengths)) {
      left = Unsqueeze(As(n_[kLengths], DType::kInt64), 1) - AlignAt(Places(n_, x.size(0)), 0, 3);
      x = Where(left > 0, x, 0);
    }
    if (left && lstm_) {
      // One more input, which is 1 behind a sequence's end, makes the cells keep what they have.
      const Var g = Split(zeros, 4)[0];
      x = Concat({x, Cast(left <= 0, x.dtype())}, 2);
      weights.weight_ih =
          Concat({weights.weight_ih, Unsqueeze(Concat({g - kHold, g + kHold, g, g}), 0)});
    }
    RecurrentResult result =
        lstm_ ? functional::Lstm(x, weights, {h_, c_}) : functional::Gru(x, weights, {h_});
    if (left) {
      result.h = Sum(Where(Equal(left, 1), result.output, 0), 0);
      result.output = Where(left > 0, result.output, 0);
    }
    result.output = InOwnOrder(result.output);
    return result;
  }

  Var Activate(int which, const Var& x) const {
    const Activation& activation = activations_[which];
    return activation.apply(x, activation.alpha, activation.beta);
  }

  Var Gate(int which, const Var& x) const {
    const double limit = n_.Float("clip", 0);
    return Activate(which, n_.Given("clip") ? Clip(x, -limit, limit) : x);
  }

  Var Affine(const Var& x, const Var& weight, int bias) const {
    const Var product = Gemm(x, weight, false, true);
    return biases_.empty() ? product : product + biases_[bias];
  }

  void StepLstm(const Var& input) {
    const Vars g = Split(input + Affine(h_, r_, 1), 4, 1);
    const Vars peepholes = n_.Has(kPeepholes) ? Split(Own(kPeepholes), 3) : Vars();
    const auto gate = [&](int i) {
      return Gate(0, peepholes.empty() ? g[i] : g[i] + peepholes[i] * c_);
    };
    const Var write = gate(0), keep = n_.Bool("input_forget") ? 1 - write : gate(2);
    c_ = keep * c_ + write * Gate(1, g[3]);
    h_ = gate(1) * Activate(2, c_);
  }

  void StepGru(const Var& input) {
    const Vars fresh = Split(input, 3, 1), past = Split(Affine(h_, r_, 1), 3, 1);
    const Var keep = Gate(0, fresh[0] + past[0]), reset = Gate(0, fresh[1] + past[1]);
    const Var recalled = n_.Bool("linear_before_reset") ? reset * past[2]
                                                        : Split(Affine(reset * h_, r_, 1), 3, 1)[2];
    h_ = (1 - keep) * Gate(1, fresh[2] + recalled) + keep * h_;
  }

  RecurrentResult Unrolled() {
    const int64_t steps = n_.Require(x_.size(0), "its number of steps");
    OPGRAD_REQUIRE(steps > 0, "it has no steps.");
    n_.Unroll(MultiplySizes(steps, 16));
    const Var zeros = FillConstant(n_.program(), {x_.size(1), r_.size(1)}, 0, x_.dtype());
    if (!h_) h_ = zeros;
    if (!c_) c_ = zeros;
    const Var inputs = Affine(x_, w_, 0);
    Vars outputs(steps);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t step = backward_ ? steps - 1 - i : i;
      const Var input = Gather(inputs, step), old_h = h_, old_c = c_;
      if (lstm_) StepLstm(input);
      if (gru_) StepGru(input);
      if (!lstm_ && !gru_) h_ = Gate(0, input + Affine(h_, r_, 1));
      outputs[step] = h_;
      if (!n_.Has(kLengths)) continue;
      const Var live = Unsqueeze(n_[kLengths], 1) > step;
      outputs[step] = Where(live, h_, 0);
      h_ = Where(live, h_, old_h);
      c_ = Where(live, c_, old_c);
    }
    return {Stack(outputs), h_, c_};
  }

  const Call& n_;
  int direction_;
  bool backward_, lstm_, gru_, usual_ = false;
  Var x_, w_, r_, h_, c_;
  Vars biases_;
  std::vector<Activation> activations_;
};

Values Recur(Call& n) {
  for (Input input : {kX, kW, kR}) RequireRank(n[input], 3, 3);
  const std::string_view direction = n.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  Vars outputs, h, c;
  for (int i = 0; i < directions; ++i) {
    const RecurrentResult result = Cell(n, i, directions, i == 1 || direction == "reverse").Run();
    outputs.push_back(result.output);
    h.push_back(result.h);
    c.push_back(result.c);
  }
  const int batch_first = n.Bool("layout") ? 1 : 0;
  const Var y = Stack(outputs, 1);
  Values results = {batch_first == 1 ? MoveAxis(y, 2, 0) : y, Stack(h, batch_first)};
  if (n.node().type == "LSTM") results.emplace_back(Stack(c, batch_first));
  return results;
}

const Converters kRecurrent = {
    {"GRU", 6,
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset",
     Recur},
    {"LSTM", 8,
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout",
     Recur},
    {"RNN", 6, "activation_alpha activation_beta activations clip direction hidden_size layout",
     Recur},
};

}  // namespace
}  // namespace opgrad::onnx
