#pragma once

#include <optional>

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

struct AttentionOptions {
  // Both broadcast to [..., heads, queries, keys], whatever `length_axis` is.
  Var mask;  // Bool: true where a query may see a key.
  Var bias;  // An additive mask, in the query's dtype.

  bool is_causal = false;
  std::optional<double> scale;  // By default 1 / sqrt(size).

  // -2 for [..., heads, length, size], and -3 for [..., length, heads, size].
  int64_t length_axis = -2;
};

// Scaled dot-product attention. docs/operators.md describes the operator.
inline Var Attention(const Operand& query, const Operand& key, const Operand& value,
                     const AttentionOptions& options = {}) {
  Attrs attrs = {{"is_causal", options.is_causal}, {"length_axis", options.length_axis}};
  if (options.scale) attrs.Set("scale", *options.scale);
  return Apply("attention", {query, key, value, options.mask, options.bias}, attrs);
}

}  // namespace opgrad
