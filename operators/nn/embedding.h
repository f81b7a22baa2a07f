#pragma once

#include <optional>

#include "opgrad/framework/graph/apply.h"

namespace opgrad::functional {

// The rows of `weight` that `ids` name. docs/operators.md describes the operator.
inline Var Embedding(const Operand& ids, const Operand& weight,
                     std::optional<int64_t> padding_idx = {}) {
  return Apply("embedding", {ids, weight},
               padding_idx ? Attrs{{"padding_idx", *padding_idx}} : Attrs());
}

}  // namespace opgrad::functional
