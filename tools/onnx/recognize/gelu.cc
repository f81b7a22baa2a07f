#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/gelu_loops.h"
#include "opgrad/tools/onnx/recognize/recognize.h"

namespace opgrad::onnx::recognize {
namespace {

Pattern Times(const Pattern& a, const Pattern& b) { return {"Mul", {a, b}}; }
Pattern Plus(const Pattern& a, const Pattern& b) { return {"Add", {a, b}}; }

Pattern Scaled(const Pattern& x, double factor) {
  return Pattern::Either({Times(x, factor), {"Div", {x, 1 / factor}}});
}

// x (1 + curve) / 2, multiplied in any order.
Pattern Gated(const Pattern& curve) {
  const Pattern gate = Plus(curve, 1.0);
  return Pattern::Either({Scaled(Times("x", gate), 0.5), Times(Scaled("x", 0.5), gate),
                          Times("x", Scaled(gate, 0.5))});
}

Pattern TanhCurve() {
  constexpr double kOuter = gelu::kLinear / 2, kInner = gelu::kCubic / gelu::kLinear;
  const Pattern cube = Pattern::Either({{"Pow", {"x", 3.0}}, Times(Times("x", "x"), "x")});
  const Pattern factored = Plus(Times(Times("x", kInner), "x"), 1.0);
  return {"Tanh",
          {Pattern::Either({Times(Plus("x", Times(cube, kInner)), kOuter),
                            Times(Times("x", kOuter), factored)})}};
}

}  // namespace

Var FindGelu(const Source& source, const std::string& name, Match& match) {
  static const Pattern kExact = Gated({"Erf", {Scaled("x", gelu::kSqrtHalf)}});
  static const Pattern kTanh = Gated(TanhCurve());
  if (source.Fits(name, kExact, match)) return Gelu(source.var(match["x"]));
  if (source.Fits(name, kTanh, match)) return Gelu(source.var(match["x"]), "tanh");
  return {};
}

}  // namespace opgrad::onnx::recognize
