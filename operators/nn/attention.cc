#include "opgrad/operators/nn/attention.h"

#include <numeric>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/nn/attention_blocking.h"
#include "opgrad/operators/nn/attention_kernels.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

using attention::HeadAxes;
using attention::HeadsMatch;

// The heads of the result.
Shape CommonHeads(const OpInfo& op) {
  Shape common;
  for (const char* slot : {"Query", "Key", "Value"}) {
    OPGRAD_REQUIRE(op.shape(slot).rank() >= -op.Int("length_axis"), op.Describe(slot),
                   "; it needs at least ", -op.Int("length_axis"), " axes.");
    const Shape heads = HeadAxes(op, op.shape(slot));
    OPGRAD_REQUIRE(CanBroadcast(common, heads), op.Describe("Query"), ", ", op.Describe("Key"),
                   " and ", op.Describe("Value"), "; their batches and heads must broadcast. ",
                   "Is the length on axis ", op.Int("length_axis"), ", as length_axis says?");
    common = Broadcast(common, heads);
  }
  return common;
}

// The inverse of HeadAxes.
Shape WithHeads(const OpInfo& op, const Shape& heads, int64_t length, int64_t size) {
  std::vector<int64_t> sizes = heads.vector();
  sizes.push_back(size);
  sizes.insert(sizes.end() + op.Int("length_axis") + 1, length);
  return sizes;
}

Shape AttentionShape(const OpInfo& op) {
  const Shape heads = CommonHeads(op);
  const Shape &query = op.shape("Query"), &key = op.shape("Key"), &value = op.shape("Value");
  const int64_t axis = op.Int("length_axis");
  OPGRAD_REQUIRE(Compatible(query[-1], key[-1]), op.Describe("Query"), " and ", op.Describe("Key"),
                 "; their last sizes must be equal.");
  OPGRAD_REQUIRE(Compatible(key[axis], value[axis]), op.Describe("Key"), " and ",
                 op.Describe("Value"), "; their lengths, on axis ", axis, ", must be equal.");
  Shape scores = heads;
  scores.push_back(query[axis]);
  scores.push_back(key[axis]);
  for (const char* slot : {"Mask", "Bias"}) {
    OPGRAD_REQUIRE(!op.Has(slot) || BroadcastsTo(op.shape(slot), scores), op.Describe(slot),
                   "; it must broadcast to the scores, ", scores, ", queries by keys.");
  }
  return WithHeads(op, heads, query[axis], value[-1]);
}

// Between the op's layout and [..., heads, length, size], in either direction.
Var SwapLayout(const OpInfo& op, const Var& x) {
  if (op.Int("length_axis") == -2) return x;
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.end()[-3], axes.end()[-2]);
  return Transpose(x, axes);
}

Var Scores(const OpContext& op, const Var& query, const Var& key) {
  const Var size = Operand(query.size(-1)).In(op.program(), op.dtype());
  Var scores = Gemm(query, key, false, true);
  scores = op.Given("scale") ? scores * op.Float("scale") : scores * Rsqrt(Maximum(size, 1));
  if (op.Has("Bias")) scores = scores + op.Input("Bias");
  if (op.Has("Mask")) scores = Where(op.Input("Mask"), scores, -INFINITY);
  if (!op.Bool("is_causal")) return scores;
  const auto places = [&](const Var& x) { return Arange(op.program(), 0, x.size(-2)); };
  return Where(Unsqueeze(places(query), 1) >= places(key), scores, -INFINITY);
}

Var AttentionBody(const OpContext& op, Var query, Var key, Var value) {
  // Copying out shared heads costs less than the scores would, and lets the kernels take over.
  if (query.shape().known() && key.shape().known() && value.shape().known() && !HeadsMatch(op)) {
    const auto stretched = [&](const Var& x) {
      const int64_t length = x.shape()[op.Int("length_axis")];
      const Shape shape = WithHeads(op, CommonHeads(op), length, x.shape()[-1]);
      return shape == x.shape() ? x : BroadcastTo(x, ToSizes(shape.vector()));
    };
    return Apply(
        "attention",
        {stretched(query), stretched(key), stretched(value), op.Input("Mask"), op.Input("Bias")},
        op.attrs());
  }
  const Var scores = Scores(op, SwapLayout(op, query), SwapLayout(op, key));
  const Var blind = All(Equal(scores, -INFINITY), -1, true);
  const Var weights = Where(blind, 0, Softmax(Where(blind, 0, scores), -1));
  return SwapLayout(op, Gemm(weights, SwapLayout(op, value)));
}

}  // namespace

OPGRAD_REGISTER_OP(attention)
    .Doc(
        "softmax(scale * Query Key^T + Bias) Value: PyTorch's scaled_dot_product_attention, "
        "without dropout. Query is [..., L, E], Key [..., S, E], Value [..., S, V] and Out [..., "
        "L, V]; the leading axes broadcast. PyTorch's attn_mask is Mask if it is bool, true where "
        "a query may see a key, and Bias if it is additive. Both broadcast to [..., L, S], and "
        "they combine with each other and with is_causal. A query that sees no key gives zeros and "
        "zero gradients. Hidden keys and values must still be finite. On the cpu back end memory "
        "grows linearly with length, except for Bias's gradient, second derivatives and forward "
        "mode.")
    .Input("Query")
    .Input("Key")
    .Input("Value")
    .Input("Mask", DType::kBool, kOptional)
    .Input("Bias", kOptional)
    .Output("Out", kNotInGradient)
    .Attr("is_causal", false, "Whether query i sees only keys 0 to i.")
    .OptionalAttr("scale", AttrType::kFloat, "By default 1 / sqrt(E).")
    .Attr("length_axis", -2,
          "With -3, Query, Key, Value and Out are [..., length, heads, size], so that they need no "
          "transposes. Mask and Bias stay [..., heads, L, S].")
    .Range(-3, -2)
    .Shape(AttentionShape)
    .Body(&AttentionBody)
    .FastKernel([]<typename T>(const KernelContext& k) { return BindAttention<T>(k); })
    .Example({{"Query", {{1.0}, {1.0}}}, {"Key", {{0.0}, {1.0}}}, {"Value", {{10.0}, {20.0}}}},
             {{"Out", {{10.0}, {17.310586}}}}, {{"is_causal", true}})
    .Sample({{"Query", Draw({2, 3, 4, 5})},
             {"Key", Draw({2, 3, 19, 5})},
             {"Value", Draw({2, 3, 19, 2})}})
    .Sample({{"Query", Draw({1, 70, 2, 3})},
             {"Key", Draw({1, 75, 2, 3})},
             {"Value", Draw({1, 75, 2, 4})}},
            {{"is_causal", true}, {"length_axis", -3}})
    .Sample({{"Query", Draw({67, 2})}, {"Key", Draw({5, 2})}, {"Value", Draw({5, 3})}},
            {{"is_causal", true}, {"scale", -0.7}})
    .Sample({{"Query", Draw({2, 2, 4})},
             {"Key", Draw({2, 3, 4})},
             {"Value", Draw({2, 3, 2})},
             {"Mask", {{true, false, true}, {false, false, false}}},
             {"Bias", Draw({2, 1, 3})}})
    .Sample({{"Query", Draw({2, 3, 2, 4})},
             {"Key", Draw({2, 5, 1, 4})},
             {"Value", Draw({5, 1, 3})},
             {"Mask", {{true}, {false}, {true}}},
             {"Bias", Draw({2, 3, 5})}},
            {{"length_axis", -3}})
    .Sample({{"Query", Draw({2, 3})}, {"Key", Draw({0, 3})}, {"Value", Draw({0, 2})}})
    .Invalid({{"Query", Draw({2, 3})}, {"Key", Draw({2, 4})}, {"Value", Draw({2, 4})}}, {},
             "last sizes must be equal")
    .Invalid({{"Query", Draw({2, 3})}, {"Key", Draw({2, 3})}, {"Value", Draw({4, 3})}}, {},
             "their lengths")
    .Invalid({{"Query", Draw({2, 3})},
              {"Key", Draw({4, 3})},
              {"Value", Draw({4, 3})},
              {"Bias", Draw({4, 2})}},
             {}, "must broadcast to the scores");

OPGRAD_REGISTER_OP(attention_grad)
    .Body(GradientOfBody)
    .FastKernel([]<typename T>(const KernelContext& k) { return BindAttentionGrad<T>(k); });

}  // namespace opgrad
