#pragma once

#include <string_view>

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

struct MultiHeadAttentionOptions {
  // What the keys and the values are made from, [..., keys, any size]. By default `key` is x and
  // `value` is `key`.
  Var key, value;

  // As in AttentionOptions: they broadcast to [..., heads, queries, keys], and true means visible.
  Var mask, bias;
  bool is_causal = false;
};

// Projects x, [..., queries, width], to `heads` heads, attends, and projects back to x's shape.
// `heads` must divide the width. Makes the parameters `.w` and `.b` of `<name>.query`,
// `<name>.key`,
// `<name>.value` and `<name>.out`, which start as those of PyTorch's MultiheadAttention do.
Var MultiHeadAttention(const Operand& x, int64_t heads, std::string_view name = "",
                       const MultiHeadAttentionOptions& options = {});

}  // namespace opgrad
