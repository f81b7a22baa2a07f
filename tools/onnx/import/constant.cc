// Nodes that make a tensor from attributes and sizes.

#include <algorithm>

#include "opgrad/operators/nn/dropout.h"
#include "opgrad/operators/random/random.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

Values Constant(Call& n) {
  OPGRAD_REQUIRE(n.attrs().size() == 1, "it needs exactly one attribute.");
  const NodeAttr& attr = *n.attrs().begin()->second;
  if (!attr.arrays.empty()) return {n.Constant(attr.arrays[0])};
  if (attr.kind == NodeAttr::kInt) return {n.Constant(attr.ints[0], DType::kInt64)};
  if (attr.kind == NodeAttr::kFloat) return {n.Constant(attr.floats[0], DType::kFloat32)};
  if (attr.kind == NodeAttr::kInts) {
    return {n.Constant({Element::kInt64, Tensor::FromVector(attr.ints, {std::ssize(attr.ints)})})};
  }
  OPGRAD_REQUIRE(attr.kind == NodeAttr::kFloats, "its value must be a tensor, or numbers.");
  return {
      n.Constant({Element::kFloat32, Tensor::FromVector(attr.floats, {std::ssize(attr.floats)})})};
}

Values ConstantOfShape(Call& n) {
  const Array fill = n.Given("value") ? n.Attr("value", NodeAttr::kTensor).arrays[0]
                                      : Array{Element::kFloat32, Tensor::Of(0)};
  const Var scalar = n.Constant({fill.element, fill.values.Reshaped({})}).var;
  return {{BroadcastTo(scalar, n.SizesIn(n[0])), fill.element}};
}

Values EyeLike(Call& n) {
  RequireRank(n[0], 2, 2);
  const Element element = n.ElementAttr("dtype", n.ElementAt(0));
  const Var diagonal = Places(n, n[0].size(1)) - Unsqueeze(Places(n, n[0].size(0)), 1);
  return {{Cast(Equal(diagonal, n.Int("k", 0)), Carrier(element)), element}};
}

Values ShapeOfInput(Call& n) {
  const int64_t rank = n[0].rank(), start = n.Int("start", 0), end = n.Int("end", rank);
  return {Index(start == 0 && end >= rank ? ShapeOf(n[0]) : Narrow(ShapeOf(n[0]), 0, start, end))};
}

Var Range(Call& n) {
  const auto bound = [&](size_t input) {
    const std::optional<Tensor> value = n.Find(n[input]);
    if (value) return n.program().Constant(value->Reshaped({}), value->dtype());
    return n[input].rank() == 0 ? n[input] : Reshape(n[input], {});
  };
  return Arange(n.program(), bound(0), bound(1), bound(2));
}

// `like` says whether the shape and the default type are those of the input.
Values Draw(const Call& n, bool like, bool normal) {
  const Element element = n.ElementAttr("dtype", like ? n.ElementAt(0) : Element::kFloat32);
  const Sizes shape = like ? n[0].sizes() : ToSizes(n.Ints("shape"));
  const DType dtype = Carrier(element);
  return {{normal ? Normal(n.program(), shape, n.Float("mean", 0), n.Float("scale", 1), dtype)
                  : Uniform(n.program(), shape, n.Float("low", 0), n.Float("high", 1), dtype),
           element}};
}

Values DrawBits(Call& n) {
  const Element element = n.ElementAttr("dtype", n.ElementAt(0));
  return {{As(Bernoulli(n[0]), Carrier(element)), element}};
}

// The largest of the log-probabilities, each with Gumbel noise, is a draw from them.
Values DrawClasses(Call& n) {
  RequireRank(n[0], 2, 2);
  const Element element = n.ElementAttr("dtype", Element::kInt32);
  const Sizes shape = {n[0].size(0), n.Int("sample_size", 1), n[0].size(1)};
  const Var noise = -Log(-Log(Uniform(n.program(), shape, 0, 1, DType::kFloat64)));
  return {
      {As(ArgMax(Unsqueeze(As(n[0], DType::kFloat64), 1) + noise, 2), Carrier(element)), element}};
}

Values Drop(Call& n) {
  const bool training = n.Has(2) && n.Require(n[2], "its training_mode").item<bool>();
  const double p = !training ? 0 : n.Has(1) ? n.Require(n[1], "its ratio").item() : 0.5;
  if (!n.Wants(1)) return {p == 0 ? n[0] : Dropout(n[0], p)};
  const Var factor = p == 0 ? OnesLike(n[0]) : Dropout(OnesLike(n[0]), p);
  return {n[0] * factor, Cast(factor > 0, n.opset() < 10 ? n[0].dtype() : DType::kBool)};
}

const Converters kConstants = {
    {"Bernoulli", 1, "dtype seed", DrawBits},
    {"Constant", 0, "sparse_value value value_float value_floats value_int value_ints", Constant},
    {"ConstantOfShape", 1, "value", ConstantOfShape},
    {"Dropout", 3, "is_test ratio seed", Drop},
    {"EyeLike", 1, "dtype k", EyeLike},
    {"Multinomial", 1, "dtype sample_size seed", DrawClasses},
    {"RandomNormal", 0, "dtype mean scale seed shape",
     [](Call& n) { return Draw(n, false, true); }},
    {"RandomNormalLike", 1, "dtype mean scale seed", [](Call& n) { return Draw(n, true, true); }},
    {"RandomUniform", 0, "dtype high low seed shape",
     [](Call& n) { return Draw(n, false, false); }},
    {"RandomUniformLike", 1, "dtype high low seed", [](Call& n) { return Draw(n, true, false); }},
    {"Range", 3, "stash_type", Range},
    {"Shape", 1, "start end", ShapeOfInput},
    {"Size", 1, "", [](Call& n) { return Values{Index(n.Constant(n[0].count(), DType::kInt64))}; }},
};

}  // namespace
}  // namespace opgrad::onnx
