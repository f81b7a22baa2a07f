// gelu and its derivative are one instruction each, so that a fused backward pass keeps only x.

#include <algorithm>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/gelu_loops.h"

namespace opgrad::gelu {
namespace {

bool IsTanhForm(const OpInfo& op) { return op.String("approximate") == "tanh"; }

double Gate(double x, bool tanh_form) {
  if (tanh_form) return 1 / (1 + std::exp(-x * (kLinear + kCubic * x * x)));
  return std::erfc(-x * kSqrtHalf) / 2;
}

double Value(double x, bool tanh_form) { return std::max(x, -kSaturation) * Gate(x, tanh_form); }

double Slope(double x, bool tanh_form) {
  x = std::clamp(x, -kSaturation, kSaturation);
  const double gate = Gate(x, tanh_form);
  if (tanh_form) return gate + x * gate * (1 - gate) * (kLinear + 3 * kCubic * x * x);
  return gate + x * kDensityAtZero * std::exp(-x * x / 2);
}

Var Curvature(const Var& unbounded, bool tanh_form) {
  const Var x = Clip(unbounded, -kSaturation, kSaturation), square = x * x;
  if (!tanh_form) return kDensityAtZero * Exp(-0.5 * square) * (2 - square);
  const Var gate = Sigmoid(x * (kLinear + kCubic * square));
  const Var rate = kLinear + 3 * kCubic * square;
  return gate * (1 - gate) * (2 * rate + x * (1 - 2 * gate) * rate * rate + 6 * kCubic * square);
}

template <bool kSlope>
Loop PlainLoop(const OpInfo& op) {
  Loop loop;
  VisitDType<kFloats>(op.dtype(), [&]<typename T>() {
    loop = adapters::MakeScalarLoop<T>([tanh_form = IsTanhForm(op)](T x) {
      return kSlope ? Slope(x, tanh_form) : Value(x, tanh_form);
    });
  });
  return loop;
}

template <bool kSlope>
void Declare(OpBuilder& record) {
  record.Input("X")
      .Output("Out")
      .Attr("approximate", "none", "The exact form, or the one with tanh.")
      .OneOf({"none", "tanh"})
      .ElementwiseLoop(kFloats, PlainLoop<kSlope>)
      .ElementwiseLoop(
          kFloats,
          [](const OpInfo& op) -> Loop { return VectorLoopOf(op.dtype(), IsTanhForm(op), kSlope); },
          Backend::kCpu)
      .Sample({{"X", Draw({3, 37}, -4, 4)}})
      .Sample({{"X", Draw({3, 37}, -4, 4)}}, {{"approximate", "tanh"}})
      .Invalid({{"X", Draw({3})}}, {{"approximate", "sigmoid"}}, "tanh");
}

}  // namespace

OPGRAD_REGISTER_OP(gelu)
    .Doc(
        "x * (1 + erf(x / sqrt(2))) / 2. The tanh form has tanh(sqrt(2 / pi) * (x + 0.044715 x^3)) "
        "in place of the erf. At -inf it is 0, where PyTorch gives NaN.")
    .With(Declare<false>)
    .Gradient([](const GradContext& op, Var dy, Var, Var x) {
      return dy * Apply("gelu_slope", {x}, op.attrs());
    })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.1586553, 0.0, 1.9545}}});

OPGRAD_REGISTER_OP(gelu_slope)
    .Doc("The derivative of gelu at x.")
    .With(Declare<true>)
    .Gradient([](const GradContext& op, Var dy, Var, Var x) {
      return dy * Curvature(x, IsTanhForm(op));
    })
    .Example({{"X", {-1.0, 0.0, 2.0}}}, {{"Out", {-0.08331547, 0.5, 1.085232}}});

}  // namespace opgrad::gelu
