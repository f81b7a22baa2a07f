#pragma once

#include <string_view>

#include "opgrad/framework/graph/apply.h"

// Activation functions. docs/operators.md describes each operator.
namespace opgrad {

inline Var Relu(const Operand& x) { return Apply("relu", {x}); }
inline Var LeakyRelu(const Operand& x, double negative_slope = 0.01) {
  return Apply("leaky_relu", {x}, {{"negative_slope", negative_slope}});
}
inline Var Elu(const Operand& x, double alpha = 1) { return Apply("elu", {x}, {{"alpha", alpha}}); }

inline Var Sigmoid(const Operand& x) { return Apply("sigmoid", {x}); }
inline Var Softplus(const Operand& x) { return Apply("softplus", {x}); }
inline Var Silu(const Operand& x) { return Apply("silu", {x}); }
inline Var HardSigmoid(const Operand& x) { return Apply("hardsigmoid", {x}); }
inline Var HardSwish(const Operand& x) { return Apply("hardswish", {x}); }

// `approximate` is "none" or "tanh".
inline Var Gelu(const Operand& x, std::string_view approximate = "none") {
  return Apply("gelu", {x}, {{"approximate", approximate}});
}

inline Var Softmax(const Operand& x, int64_t axis = -1) {
  return Apply("softmax", {x}, {{"axis", axis}});
}
inline Var LogSoftmax(const Operand& x, int64_t axis = -1) {
  return Apply("log_softmax", {x}, {{"axis", axis}});
}

namespace functional {

// `weight` holds one slope, or one for each entry of x's second axis.
inline Var PRelu(const Operand& x, const Operand& weight) { return Apply("prelu", {x, weight}); }

}  // namespace functional
}  // namespace opgrad
