#include "opgrad/operators/nn/attention_blocking.h"

#include <cmath>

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

HeadMatrices Sequences(const OpInfo& op, const Shape& heads, std::string_view slot) {
  const Strides packed = PackedStrides(op.shape(slot));
  Strides strides = HeadAxes(op, packed);
  strides.push_back(packed[op.Int("length_axis")]);
  strides.push_back(1);
  return Locate(heads, strides);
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

Blocking::Blocking(const OpInfo& op, std::string_view out_slot)
    : heads(HeadAxes(op, op.shape("Query"))),
      queries(op.shape("Query")[op.Int("length_axis")]),
      keys(op.shape("Key")[op.Int("length_axis")]),
      key_size(op.shape("Key")[-1]),
      value_size(op.shape("Value")[-1]),
      causal(op.Bool("is_causal")),
      scale(op.Given("scale") ? op.Float("scale") : 1 / std::sqrt(key_size)),
      query(Sequences(op, heads, "Query")),
      key(Sequences(op, heads, "Key")),
      value(Sequences(op, heads, "Value")),
      out(Sequences(op, heads, out_slot)),
      mask(Masks(op, heads, "Mask")),
      bias(Masks(op, heads, "Bias")) {
  const int64_t height = QueriesPerBlock(queries);
  for (int64_t begin = 0; begin < queries; begin += height) {
    const int64_t rows = std::min(height, queries - begin);
    blocks.push_back({begin, rows, Seen(begin + rows - 1)});
  }
  // An odd number of cache lines keeps a block's rows out of each other's cache sets.
  const int64_t line = kAlignment / SizeOf(op.dtype());
  scores = {((blocks.back().keys + line - 1) / line | 1) * line, 1};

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
