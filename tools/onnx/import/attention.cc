#include "opgrad/operators/nn/attention.h"

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

// [batch, heads, length, size], also from [batch, length, heads * size].
Var ByHead(const Call& n, const Var& x, std::string_view heads_attr) {
  RequireRank(x, 3, 4);
  if (x.rank() == 4) return x;
  const int64_t heads = n.Int(heads_attr);
  return MoveAxis(Reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 2, 1);
}

Var InLayoutOf(const Var& input, const Var& y) {
  return input.rank() == 4 ? y : Flatten(MoveAxis(y, 1, 2), 2, 3);
}

AttentionOptions Masks(const Call& n, const Size& queries, const Size& keys) {
  AttentionOptions options;
  const auto allow = [&](const Var& seen) {
    options.mask = options.mask ? LogicalAnd(options.mask, seen) : seen;
  };
  if (n.Has(3)) {
    const bool is_bool = n[3].dtype() == DType::kBool;
    (is_bool ? options.mask : options.bias) =
        PadAxis(n[3], -1, 0, Larger(keys - n[3].size(-1), 0), is_bool ? 0 : -INFINITY);
  }
  // How far each key lies before each query. Queries follow the cached keys.
  Var position = Unsqueeze(Places(n, queries), 1);
  if (n.Has(4)) position = position + n[4].size(2);
  if (n.Has(6)) {
    const Var valid = AlignAt(n[6], 0, 4);
    position = position + (valid - queries);
    allow(Places(n, keys) < valid);
  }
  const Var lag = position - Places(n, keys);
  options.is_causal = n.Bool("is_causal") && !n.Has(4) && !n.Has(6);
  if (n.Bool("is_causal") && !options.is_causal) allow(lag >= 0);
  if (const int64_t left = n.Int("left_window_size", -1); left >= 0) allow(lag <= left);
  if (const int64_t right = n.Int("right_window_size", -1); right >= 0) allow(-lag <= right);
  return options;
}

// The scores as they are, capped, masked, and as probabilities: qk_matmul_output's modes.
Vars Stages(const Call& n, const Var& query, const Var& key, const AttentionOptions& options) {
  const Var product = Gemm(query, key, false, true);
  const Var scores = options.scale ? product * *options.scale
                                   : product * Rsqrt(n.Constant(query.size(3), query.dtype()));
  const double cap = n.Float("softcap", 0);
  const Var capped = cap > 0 ? Tanh(scores / cap) * cap : scores;
  Var masked = options.bias
                   ? Where(Equal(options.bias, -INFINITY), -INFINITY, capped + options.bias)
                   : capped;
  if (options.mask) masked = Where(options.mask, masked, -INFINITY);
  if (options.is_causal) masked = Where(Tril(OnesLike(masked)) > 0, masked, -INFINITY);
  const Var blind = All(Equal(masked, -INFINITY), -1, true);
  return {scores, capped, masked, Where(blind, 0, Softmax(Where(blind, 0, masked)))};
}

Values Attend(Call& n) {
  OPGRAD_REQUIRE(n.Has(4) == n.Has(5) && !(n.Has(4) && n.Has(6)),
                 "past keys and past values come together, and without nonpad_kv_seqlen.");
  const Var query = ByHead(n, n[0], "q_num_heads");
  Var all_keys = ByHead(n, n[1], "kv_num_heads"), all_values = ByHead(n, n[2], "kv_num_heads");
  if (n.Has(4)) {
    all_keys = Concat({n[4], all_keys}, 2);
    all_values = Concat({n[5], all_values}, 2);
  }
  // Neighbouring query heads share a head of keys and values.
  const Var key = Repeated(all_keys, 1, query.size(1)),
            value = Repeated(all_values, 1, query.size(1));
  AttentionOptions options = Masks(n, query.size(2), key.size(2));
  if (n.Given("scale")) options.scale = n.Float("scale", 0);
  if (!n.Wants(3) && n.Float("softcap", 0) <= 0) {
    return {InLayoutOf(n[0], Attention(query, key, value, options)), all_keys, all_values};
  }
  const Vars stages = Stages(n, query, key, options);
  const int64_t mode = n.Int("qk_matmul_output_mode", 0);
  OPGRAD_REQUIRE(mode >= 0 && mode <= 3, "its qk_matmul_output_mode must be 0 to 3.");
  return {InLayoutOf(n[0], Gemm(stages[3], value)), all_keys, all_values, stages[mode]};
}

Var Rotate(Call& n) {
  const Var x = ByHead(n, n[0], "num_heads");
  const int64_t given = n.Int("rotary_embedding_dim", 0);
  const Size turned = given == 0 ? x.size(3) : given;
  const auto angles = [&](size_t cache) {
    return Unsqueeze(n.Has(3) ? Gather(n[cache], n[3]) : n[cache], 1);
  };
  const Var cos = angles(1), sin = angles(2);
  const bool interleaved = n.Bool("interleaved");
  const auto half = [&](int which) {
    return interleaved ? Slice(x, {3}, {which}, {turned}, {2})
                       : Narrow(x, 3, turned / 2 * which, turned / 2 * (which + 1));
  };
  const Var a = half(0), b = half(1);
  const Var pairs = Stack({cos * a - sin * b, sin * a + cos * b}, interleaved ? 4 : 3);
  const Var y = Flatten(pairs, 3, 4);
  return InLayoutOf(n[0], given == 0 ? y : Concat({y, Narrow(x, 3, turned, kEnd)}, 3));
}

const Converters kAttention = {
    {"Attention", 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     Attend},
    {"RotaryEmbedding", 4, "interleaved num_heads rotary_embedding_dim", Rotate},
};

}  // namespace
}  // namespace opgrad::onnx
