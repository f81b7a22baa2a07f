// layer_norm and rms_norm.

#include "opgrad/operators/nn/norm.h"

#include <algorithm>

#include "opgrad/tools/onnx/recognize/recognize.h"

namespace opgrad::onnx::recognize {
namespace {

// "rows" over the root of their mean square.
Pattern Normalized() {
  const Pattern square = Pattern::Either({{"Pow", {"rows", 2.0}}, {"Mul", {"rows", "rows"}}});
  const Pattern root = {"Sqrt", {{"Add", {{"ReduceMean", {square}, "variance"}, "epsilon"}}}};
  const Pattern inverse = Pattern::Either({{"Reciprocal", {root}}, {"Div", {1.0, root}}});
  return Pattern::Either({{"Div", {"rows", root}}, {"Mul", {"rows", inverse}}});
}

// How many of the last axes a ReduceMean takes, keeping them; 0 if it does anything else.
int TrailingAxes(const Source& source, const std::string& mean, int rank) {
  std::vector<int64_t> axes = KeptAxes(source, *source.Producer(mean, "ReduceMean"));
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes, std::greater());
  for (int i = 0; i < std::ssize(axes); ++i) {
    if (axes[i] != rank - 1 - i) return 0;
  }
  return static_cast<int>(axes.size());
}

// Whether `weight` has a value for each element of a row of this shape, without broadcasting.
bool Covers(const Var& weight, const Shape& row) {
  const auto same = [](int64_t size, int64_t wanted) {
    return size > 1 ? Compatible(size, wanted) : size == 1 && wanted == 1;
  };
  return weight && std::ranges::equal(weight.shape(), row, same);
}

// Whether the only reader of a value applies a weight to it, which the norm will then take in too.
bool GoesOn(const Source& source, const std::string& name, std::string_view type,
            const Shape& row) {
  const Node* next = source.OnlyReader(name);
  if (next == nullptr || next->type != type || next->inputs.size() != 2) return false;
  return Covers(source.var(next->inputs[next->inputs[0] == name ? 1 : 0]), row);
}

}  // namespace

Var FindNorm(const Source& source, const std::string& name, Match& match) {
  static const Pattern kScaled = {"Mul", {Normalized(), "scale"}};
  static const Pattern kNorm = Pattern::Either(
      {{"Add", {Pattern::Either({kScaled, Normalized()}), "bias"}}, kScaled, Normalized()});
  if (!source.Fits(name, kNorm, match)) return {};
  Var x = source.var(match["rows"]);
  const int axes = TrailingAxes(source, match["variance"], x.rank());
  const std::optional<double> epsilon = source.Number(match["epsilon"]);
  if (axes == 0 || axes > x.rank() || !epsilon || !(*epsilon >= 0)) return {};
  match.inner.push_back(match["epsilon"]);

  const Shape row = x.shape().Slice(x.rank() - axes, x.rank());
  const auto weight = [&](const char* label) {
    return match.labelled.contains(label) ? source.var(match[label]) : Var();
  };
  const Var scale = weight("scale"), bias = weight("bias");
  if ((scale && !Covers(scale, row)) || (bias && !Covers(bias, row))) return {};
  if (!bias && (GoesOn(source, name, "Add", row) || (!scale && GoesOn(source, name, "Mul", row)))) {
    return {};
  }

  const LayerNormOptions options = {.axis = -axes, .epsilon = *epsilon};
  Match centred = match;
  if (!source.Fits(match["rows"], {"Sub", {"x", {"ReduceMean", {"x"}, "mean"}}}, centred) ||
      TrailingAxes(source, centred["mean"], x.rank()) != axes) {
    return functional::RmsNorm(x, scale, bias, options);
  }
  match = centred;
  return functional::LayerNorm(source.var(match["x"]), scale, bias, options);
}

}  // namespace opgrad::onnx::recognize
