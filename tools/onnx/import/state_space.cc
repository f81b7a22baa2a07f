// Sequence layers that carry a state of fixed size from call to call.

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/nn/activation.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

// Tap by tap, the sum fuses into one pass.
Values CausalConv(Call& n) {
  const Var x = n[0], weight = n[1];
  RequireRank(x, 3, 3);
  RequireRank(weight, 3, 3);
  const int64_t taps = n.Require(weight.size(2), "its kernel size"), step = n.Int("dilation", 1);
  OPGRAD_REQUIRE(taps >= 1 && step >= 1, "its kernel size and its dilation must be positive.");
  n.Unroll(taps);
  const Size history = MultiplySizes(taps - 1, step), length = x.size(2);
  const Var all = n.Has(3) ? Concat({Reshape(n[3], {x.size(0), x.size(1), history}), x}, 2)
                           : PadAxis(x, 2, history, 0);
  Var y = n.Has(2) ? Unsqueeze(n[2], 1) : Var();
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Var term = Narrow(all, 2, tap * step, length + tap * step) * Gather(weight, tap, 2);
    y = y ? y + term : term;
  }
  const bool plain = n.Choice("activation", {"none", "silu", "swish"}) == "none";
  return {plain ? y : Silu(y), Narrow(all, 2, length, kEnd)};
}

// [batch, length, heads * size] as [batch, length, heads, size], each head repeated to make
// `wanted`.
Var Heads(const Var& x, int64_t heads, int64_t wanted) {
  RequireRank(x, 3, 3);
  OPGRAD_REQUIRE(heads > 0 && wanted % heads == 0, "its ", wanted, " heads cannot share ", heads,
                 ".");
  return Repeated(Reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 2, wanted);
}

Values AttendLinearly(Call& n) {
  enum Input : uint8_t { kQuery, kKey, kValue, kPast, kDecay, kBeta };
  const std::string_view rule =
      n.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const int64_t queries = n.Int("q_num_heads"), keys = n.Int("kv_num_heads");
  const int64_t states = n.Int("v_num_heads", 0) != 0 ? n.Int("v_num_heads") : keys;
  const int64_t outputs = std::max(queries, states);
  const Var key = Heads(n[kKey], keys, states), value = Heads(n[kValue], states, states);
  Var query = Heads(n[kQuery], queries, outputs);
  const Size batch = key.size(0), width = key.size(3);
  const double scale = n.Float("scale", 0);
  query = scale != 0 ? query * scale : query * Rsqrt(n.Constant(width, query.dtype()));
  query = Reshape(query, {batch, key.size(1), states, outputs / states, width});
  const Var decay = rule.starts_with("gated") ? Exp(Heads(n[kDecay], states, states)) : Var();
  const Sizes shape = {batch, states, width, value.size(3)};
  Var state = n.Has(kPast) ? n[kPast] : FillConstant(n.program(), shape, 0, key.dtype());

  const int64_t steps = n.Require(key.size(1), "its number of steps");
  n.Unroll(MultiplySizes(steps, 16));
  // These start with no step, which gives the shapes of an empty sequence.
  Vars trajectory = {Narrow(Unsqueeze(state, 1), 1, 0, 0)};
  Vars results = {MatMul(Narrow(query, 1, 0, 0), trajectory[0])};
  for (int64_t step = 0; step < steps; ++step) {
    const auto column = [&](const Var& x) { return Unsqueeze(Gather(x, step, 1), -1); };
    if (decay) state = state * column(decay);
    Var update = Unsqueeze(Gather(value, step, 1), 2);
    if (rule.ends_with("delta")) {
      update = Unsqueeze(column(n[kBeta]), -1) * (update - Gemm(column(key), state, true));
    }
    state = state + column(key) * update;
    results.push_back(Unsqueeze(MatMul(Gather(query, step, 1), state), 1));
    trajectory.push_back(Unsqueeze(state, 1));
  }
  const Element kept = n.ElementAt(n.Has(kPast) ? kPast : kQuery);
  return {Flatten(Concat(results, 1), 2), {state, kept}, {Concat(trajectory, 1), kept}};
}

const Converters kStateSpaces = {
    {"CausalConvWithState", 4, "activation dilation", CausalConv},
    {"LinearAttention", 6, "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
     AttendLinearly},
};

}  // namespace
}  // namespace opgrad::onnx
