#include "opgrad/operators/nn/attention_blocking.h"

#include <cmath>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/core/tensor.h"

namespace opgrad::attention {
namespace {

// Each block packs the keys anew, which favours tall ones, but a causal block wastes the upper half
// of its last square.
int64_t QueriesPerBlock(int64_t queries) { return 64 * std::clamp<int64_t>(queries / 512, 1, 3); }

// `strides` are those of the heads, then of the rows, then of the columns.
HeadMatrices Locate(const Shape& heads, const Strides& strides) {
  HeadMatrices matrices = {.layout = {strides[-2], strides[-1]}};
  StridedWalk<1>(heads, {strides.Slice(0, heads.rank())}).ForEach([&](const auto& at) {
    matrices.starts.push_back(at[0]);
  });
  return matrices;
}

HeadMatrices Sequences(const OpInfo& op, std::string_view slot, const Strides& stored) {
  Strides strides = HeadAxes(op, stored);
  strides.push_back(stored[op.Int("length_axis")]);
  strides.push_back(1);
  return Locate(HeadAxes(op, op.shape(slot)), strides);
}

HeadMatrices WhereItLies(const KernelContext& k, std::string_view slot) {
  const Strides* offered = slot == "Out" ? nullptr : k.OfferedStrides(slot);
  if (offered == nullptr || (*offered)[-1] != 1 ||
      (*offered)[k.Int("length_axis")] < k.shape(slot)[-1]) {
    return PackedLike(k, slot);
  }
  k.TakeStrides(slot);
  return Sequences(k, slot, *offered);
}

HeadMatrices Masks(const OpInfo& op, const Shape& heads, std::string_view slot) {
  if (!op.Has(slot)) return {};
  Shape all = heads;
  for (const char* sequence : {"Query", "Key"})
    all.push_back(op.shape(sequence)[op.Int("length_axis")]);
  return Locate(heads, BroadcastStrides(op.shape(slot), all));
}

}  // namespace

Shape HeadAxes(const OpInfo& op, const Shape& shape) {
  std::vector<int64_t> sizes = shape.vector();
  sizes.erase(sizes.end() + op.Int("length_axis"));
  sizes.pop_back();
  return sizes;
}

bool HeadsMatch(const OpInfo& op) {
  const auto heads = [&](const char* slot) { return HeadAxes(op, op.shape(slot)); };
  return heads("Query") == heads("Key") && heads("Key") == heads("Value");
}

HeadMatrices PackedLike(const OpInfo& op, std::string_view slot) {
  return Sequences(op, slot, PackedStrides(op.shape(slot)));
}

Blocking::Blocking(const KernelContext& op, std::string_view out_slot)
    : heads(HeadAxes(op, op.shape("Query"))),
      queries(op.shape("Query")[op.Int("length_axis")]),
      keys(op.shape("Key")[op.Int("length_axis")]),
      key_size(op.shape("Key")[-1]),
      value_size(op.shape("Value")[-1]),
      causal(op.Bool("is_causal")),
      scale(op.Given("scale") ? op.Float("scale") : 1 / std::sqrt(key_size)),
      query(WhereItLies(op, "Query")),
      key(WhereItLies(op, "Key")),
      value(WhereItLies(op, "Value")),
      out(WhereItLies(op, out_slot)),
      mask(Masks(op, heads, "Mask")),
      bias(Masks(op, heads, "Bias")) {
  const int64_t height = QueriesPerBlock(queries);
  for (int64_t begin = 0; begin < queries; begin += height) {
    const int64_t rows = std::min(height, queries - begin);
    blocks.push_back({begin, rows, Seen(begin + rows - 1)});
  }
  // An odd number of cache lines keeps a block's rows out of each other's cache sets.
  const int64_t line = kAlignment / SizeOf(op.dtype());
  scores = {(DivideUp(blocks.back().keys, line) | 1) * line, 1};

  // Threads take whole heads, unless that divides the work unevenly and a block is large enough
  // to share.
  const int64_t count = heads.count();
  const bool even = count % ThreadCount() == 0 || count / 4 >= ThreadCount();
  const bool small = blocks[0].rows * blocks.back().keys / ThreadCount() < kCheapGrain;
  if (even || (small && count > 1)) {
    parts = PartCount(count, 8 * kCheapGrain / queries / keys / (key_size + value_size));
  } else {
    product_threads = ThreadCount();
  }
}

}  // namespace opgrad::attention
