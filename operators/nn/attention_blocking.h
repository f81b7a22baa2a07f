#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/framework/registry/kernel.h"

// Where the heads of an attention op lie, and how its kernels cut up the work.
namespace opgrad::attention {

// `shape` without its length and its last axis: an entry for each head.
Shape HeadAxes(const OpInfo& op, const Shape& shape);

// Whether Query, Key and Value have the same heads, so that none is broadcast.
bool HeadsMatch(const OpInfo& op);

// Where each head's matrix lies in a tensor.
struct HeadMatrices {
  int64_t At(int64_t head, int64_t row = 0) const { return starts[head] + row * layout.row_stride; }

  std::vector<int64_t> starts;
  MatrixLayout layout;
};

// The matrices of a packed tensor with the shape of `slot`.
HeadMatrices PackedLike(const OpInfo& op, std::string_view slot);

// Queries [begin, begin + rows), which see no key from `keys` on.
struct Block {
  int64_t begin, rows, keys;
};

// The sizes and layouts of an op whose heads match and whose inputs are not empty.
struct Blocking {
  // `out_slot` holds Out, or its gradient. Slices and transposes are read where they lie.
  Blocking(const KernelContext& op, std::string_view out_slot);

  // How many keys a query may see.
  int64_t Seen(int64_t row) const { return causal ? std::min(row + 1, keys) : keys; }

  Shape heads;
  int64_t queries, keys, key_size, value_size;
  bool causal;
  double scale;
  HeadMatrices query, key, value, out, mask, bias;
  std::vector<Block> blocks;
  MatrixLayout scores;  // Of a block's, in scratch memory.
  int parts = 1, product_threads = 1;
};

}  // namespace opgrad::attention
