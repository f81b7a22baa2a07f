#include "opgrad/operators/nn/activation.h"

#include "opgrad/tools/onnx/import/converter.h"

namespace opgrad::onnx {
namespace {

Var GeluOf(Call& n) { return Gelu(n[0], n.Choice("approximate", {"none", "tanh"})); }

Var Swish(Call& n) {
  const double alpha = n.Float("alpha", 1);
  return alpha == 1 ? Silu(n[0]) : n[0] * Sigmoid(alpha * n[0]);
}

Var Celu(Call& n) {
  const double alpha = n.Float("alpha", 1);
  const Var positive = n[0] > 0;
  return Where(positive, n[0], alpha * Expm1(Where(positive, 0, n[0]) / alpha));
}

Var Selu(Call& n) {
  return n.Float("gamma", 1.05070102214813232) * Elu(n[0], n.Float("alpha", 1.67326319217681885));
}

Var PRelu(Call& n) {
  if (n.opset() < 7) return functional::PRelu(n[0], n[1]);
  const Var positive = n[0] > 0;
  return Where(positive, n[0], n[1] * Where(positive, 0, n[0]));
}

Var Shrink(Call& n) {
  const double bias = n.Float("bias", 0), edge = n.Float("lambd", 0.5);
  const bool is_float = IsFloat(n[0].dtype());
  const Var x = is_float ? n[0] : Cast(n[0], DType::kFloat64);
  const Var y = Where(x < -edge, x + bias, Where(x > edge, x - bias, 0));
  return is_float ? y : Cast(y, n[0].dtype());
}

const Converters kActivations = {
    {"Celu", 1, "alpha", Celu},
    {"Elu", 1, "alpha", [](Call& n) { return Elu(n[0], n.Float("alpha", 1)); }},
    {"GeGLU", 2, "approximate", [](Call& n) { return GeluOf(n) * n[1]; }},
    {"Gelu", 1, "approximate", GeluOf},
    {"HardSigmoid", 1, "alpha beta",
     [](Call& n) { return Clip(n.Float("alpha", 0.2) * n[0] + n.Float("beta", 0.5), 0, 1); }},
    {"HardSwish", 1, "hardswish"},
    {"LeakyRelu", 1, "alpha", [](Call& n) { return LeakyRelu(n[0], n.Float("alpha", 0.01)); }},
    {"Mish", 1, "", [](Call& n) { return n[0] * Tanh(Softplus(n[0])); }},
    {"PRelu", 2, "", PRelu},
    {"Relu", 1, "relu"},
    {"Selu", 1, "alpha gamma", Selu},
    {"Shrink", 1, "bias lambd", Shrink},
    {"Sigmoid", 1, "sigmoid"},
    {"Softplus", 1, "softplus"},
    {"Softsign", 1, "", [](Call& n) { return n[0] / (1 + Abs(n[0])); }},
    {"SwiGLU", 2, "alpha", [](Call& n) { return Swish(n) * n[1]; }},
    {"Swish", 1, "alpha", Swish},
    {"ThresholdedRelu", 1, "alpha",
     [](Call& n) { return Where(n[0] > n.Float("alpha", 1), n[0], 0); }},
};

}  // namespace
}  // namespace opgrad::onnx
