// Each model is imported twice: as it is, and with nodes put in that break every pattern.

#include <gmock/gmock.h>

#include <numbers>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/testing/tensors.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/values.h"
#include "opgrad/tools/onnx/export/nodes.h"
#include "opgrad/tools/onnx/onnx.h"
#include "opgrad/tools/onnx/write_model.h"

namespace opgrad::onnx::exporting {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr double kLowest = -3.4028234663852886e38;

Model WithoutPatterns(Model model) {
  std::vector<Node> nodes;
  for (Node node : model.graph.nodes) {
    const std::string name = node.outputs[0];
    const bool hidden =
        node.type == "Softmax" || node.type == "Sqrt" || node.type == "Erf" || node.type == "Tanh";
    if (hidden) node.outputs[0] += "'";
    nodes.push_back(node);
    if (hidden) nodes.push_back({"Sum", node.outputs, {name}});
  }
  model.graph.nodes = nodes;
  return model;
}

class RecognizeTest : public ::testing::Test {
 protected:
  // The first `unknown` sizes are left open.
  Value Input(const std::string& name, const Tensor& value, int unknown = 1) {
    feeds_.push_back({name, value});
    TensorType type = value.type();
    for (int axis = 0; axis < unknown; ++axis) type.shape[axis] = kUnknown;
    return graph_.Input(name, type);
  }

  Value Random(const std::string& name, const Shape& shape, int unknown = 1) {
    return Input(name,
                 testing::RandomTensor({DType::kFloat32, shape}, RandomKey().Fold(feeds_.size())),
                 unknown);
  }

  // The second of two sequences hides every key.
  Value Mask() {
    return Input("mask", Tensor::Of({{{{1, 1, 0, 1, 0}}}, {{{0, 0, 0, 0, 0}}}}, DType::kBool));
  }

  Value Heads(const std::string& name, const Ints& axes = {0, 2, 1, 3}) {
    return Transpose(Random(name, {2, 5, 3, 4}, 2), axes);
  }

  Value Choose(const Value& condition, double yes, double no) {
    return Where(condition, graph_.Constant(Tensor::Of(yes)), no);
  }

  static Value MatMul(const Value& x, const Value& y) { return Emit("MatMul", {x, y}); }

  static Value Softmax(const Value& x, int64_t axis = -1) {
    return Emit("Softmax", {x}, {{"axis", NodeAttr::Int(axis)}});
  }

  static Value Guarded(const Value& x) { return Where(Emit("IsNaN", {x}), 0, x); }

  static Value Normalized(const Value& x, const Ints& axes, const Ints& spread_axes) {
    const Value centred = x - Emit("ReduceMean", {x, axes});
    const Value variance = Emit("ReduceMean", {Emit("Pow", {centred, 2}), spread_axes});
    return centred / Emit("Sqrt", {variance + 1e-3});
  }

  // The fused operators of the import, once its results are seen to be those of the plain one.
  std::vector<std::string> Recognized(const Value& y, const std::vector<std::string>& targets) {
    graph_.Output(y, "y", {});
    Model model = graph_.Finish({});
    model.graph.outputs[0].shape.reset();
    const ImportedModel fused = ImportOnnxBytes(SerializeModel(model));
    const ImportedModel plain = ImportOnnxBytes(SerializeModel(WithoutPatterns(model)));
    EXPECT_THAT(FusedOps(plain), ElementsAre());
    const std::vector<std::string> found = FusedOps(fused);
    const std::vector<Tensor> wanted = Results(plain, targets), actual = Results(fused, targets);
    for (size_t i = 0; i < wanted.size(); ++i) EXPECT_THAT(actual[i], Holds(wanted[i], 2e-5)) << i;
    return found;
  }

  static std::vector<std::string> FusedOps(const ImportedModel& model) {
    const Graph& graph = model.program.graph();
    std::vector<std::string> types;
    for (const OpNode& op : graph.ops) {
      const std::string& type = op.def->type;
      if (type == "attention" || type == "gelu" || type.ends_with("_norm")) types.push_back(type);
    }
    return types;
  }

  // The output, then the targets and their gradients.
  std::vector<Tensor> Results(const ImportedModel& model, const std::vector<std::string>& names) {
    Vars targets, fetches = model.outputs;
    for (const std::string& name : names) targets.push_back(model.program.var(name));
    fetches.insert(fetches.end(), targets.begin(), targets.end());
    std::ranges::copy(Grad(Sum(Sin(model.outputs[0])), targets), std::back_inserter(fetches));
    Executor executor(model.program);
    const std::vector<Tensor> results = executor.Run(feeds_, fetches);
    plan_ = executor.DescribeLastPlan();
    return results;
  }

  GraphBuilder graph_;
  std::vector<Feed> feeds_;
  std::string plan_;
};

TEST_F(RecognizeTest, LayerNormTakesInItsWeights) {
  const Value y = Random("bias", {3, 4}, 0) +
                  Normalized(Random("x", {2, 3, 4}), {-1, 1}, {1, 2}) * Random("scale", {3, 4}, 0);
  EXPECT_THAT(Recognized(y, {"x", "scale", "bias"}), ElementsAre("layer_norm"));
  EXPECT_THAT(plan_, Not(HasSubstr("sqrt")));
}

TEST_F(RecognizeTest, AWeightThatBroadcastsStaysOutsideTheNorm) {
  const Value y = Normalized(Random("x", {2, 4, 4}), {-1}, {-1}) * Random("scale", {4, 1}, 0);
  EXPECT_THAT(Recognized(y, {"x", "scale"}), ElementsAre("layer_norm"));
}

TEST_F(RecognizeTest, AMeanOfOtherAxesIsNoLayerNorm) {
  const Value x = Random("x", {4, 4, 4});
  EXPECT_THAT(Recognized(Normalized(x, {1}, {1}) + Normalized(x, {1}, {2}), {"x"}),
              ElementsAre("rms_norm"));
}

TEST_F(RecognizeTest, GeluInBothFormsAndAnyOrder) {
  const Value x = Random("x", {2, 7});
  const Value gate = Emit("Erf", {x / std::numbers::sqrt2}) + 1;
  const Value curve = Emit("Tanh", {(x + Emit("Pow", {x, 3}) * 0.044715) * 0.7978845608028654});
  const Value y = x * gate * 0.5 + x * (0.5 * gate) + x * 0.5 * (curve + 1);
  EXPECT_THAT(Recognized(y, {"x"}), ElementsAre("gelu", "gelu", "gelu"));
  EXPECT_THAT(plan_, Not(HasSubstr("erf")));
}

TEST_F(RecognizeTest, OtherNumbersOrASecondInputMakeNoGelu) {
  const Value x = Random("x", {2, 7}), other = Random("other", {2, 7});
  const auto gate = [&](double root) { return Emit("Erf", {x / root}) + 1; };
  const Value y = x * gate(1.4142) * 0.5 + other * gate(std::numbers::sqrt2) * 0.5;
  EXPECT_THAT(Recognized(y, {"x", "other"}), ElementsAre());
}

TEST_F(RecognizeTest, AttentionWithAnAdditiveMask) {
  const Value scores =
      MatMul(Heads("q"), Heads("k", {0, 2, 3, 1})) / 2 + Choose(Mask(), 0, kLowest);
  const Value y = Transpose(MatMul(Softmax(scores, 3), Heads("v")), {0, 2, 1, 3});
  EXPECT_THAT(Recognized(y, {"q", "k", "v"}), ElementsAre("attention"));
  EXPECT_THAT(plan_, Not(HasSubstr("softmax")));
  EXPECT_THAT(plan_, Not(HasSubstr("transpose")));
}

TEST_F(RecognizeTest, AttentionAsTorchSpellsIt) {
  const Value key = Heads("k"), sizes = Emit("Shape", {key});
  const auto part = [&](int64_t start, int64_t stop) {
    return Emit("Slice", {sizes, Ints{start}, Ints{stop}});
  };
  const Value stack = Reshape(key, {SizeOf(graph_, -1), part(-2, -1), part(-1, INT64_MAX)});
  const Value swapped = Reshape(Transpose(stack, {0, 2, 1}),
                                {part(INT64_MIN, -2), part(-1, INT64_MAX), part(-2, -1)});
  const Value root = Emit("Sqrt", {graph_.Constant(Tensor::Of(0.3))});
  const Value scores = MatMul(Heads("q") * root, swapped * root) + Choose(Mask(), 0, kLowest);
  const Value y = Transpose(MatMul(Guarded(Softmax(scores)), Heads("v")), {0, 2, 1, 3});
  EXPECT_THAT(Recognized(y, {"q", "k", "v"}), ElementsAre("attention"));
  EXPECT_THAT(plan_, Not(HasSubstr("transpose")));
}

TEST_F(RecognizeTest, AQueryThatSeesNoKeyGivesWhatTheModelSays) {
  const Value product = MatMul(Heads("q"), Heads("k", {0, 2, 3, 1})), mask = Mask();
  const Value value = Heads("v"), hidden = product + Choose(mask, 0, -INFINITY);
  const Value y = Emit("Concat",
                       {MatMul(Softmax(hidden), value), MatMul(Guarded(Softmax(hidden)), value),
                        MatMul(Softmax(Where(mask, product, -INFINITY)), value)},
                       {{"axis", NodeAttr::Int(0)}});
  EXPECT_THAT(Recognized(y, {}), ElementsAre("attention", "attention", "attention"));
}

TEST_F(RecognizeTest, AFiniteFillAveragesTheValuesAndPassesNoGradient) {
  const Value product = MatMul(Heads("q"), Heads("k", {0, 2, 3, 1})) * Random("scale", {1}, 0);
  const Value y = MatMul(Softmax(Where(Emit("Not", {Mask()}), -1e9, product)), Heads("v"));
  EXPECT_THAT(Recognized(y, {"q", "k", "v", "scale"}), ElementsAre("attention"));
}

TEST_F(RecognizeTest, OtherSoftmaxesAreNoAttention) {
  const Value product = MatMul(Random("q", {1, 4, 3}, 0), Random("k", {1, 3, 4}, 0));
  const Value value = Random("v", {4, 2}, 0), stretching = Random("bias", {2, 4, 4});
  const Value y = MatMul(Softmax(product, 1), value) +
                  MatMul(Softmax(product + stretching), value) +
                  MatMul(Softmax(Where(product > 0, product, -3)), value);
  EXPECT_THAT(Recognized(y, {"q", "k", "v"}), ElementsAre());
}

TEST_F(RecognizeTest, AValueInsideHasItsGradient) {
  const Value weights = Softmax(MatMul(Heads("q"), Heads("k", {0, 2, 3, 1})));
  graph_.Name(weights, "weights");
  EXPECT_THAT(Recognized(MatMul(weights, Heads("v")), {"weights", "q"}), ElementsAre("attention"));
}

TEST_F(RecognizeTest, AValueInsideCanBeFed) {
  const Value weights = Softmax(MatMul(Heads("q"), Heads("k", {0, 2, 3, 1})));
  graph_.Name(weights, "weights");
  feeds_.push_back({"weights", Tensor::Full({2, 3, 5, 5}, 0.7)});
  EXPECT_THAT(Recognized(MatMul(weights, Heads("v")), {}), ElementsAre("attention"));
}

}  // namespace
}  // namespace opgrad::onnx::exporting
