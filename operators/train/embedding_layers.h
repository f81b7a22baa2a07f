#pragma once

#include <optional>
#include <string_view>

#include "opgrad/framework/graph/apply.h"

namespace opgrad {

struct EmbeddingOptions {
  std::optional<int64_t> padding_idx;  // An id that gives zeros.
  Init init = Init::Normal(0, 1);
  DType dtype = DType::kFloat32;
};

// A learned vector for each id in [0, count): [...] gives [..., size]. Makes the parameter
// `<name>.w` [count, size].
Var Embedding(const Operand& ids, int64_t count, int64_t size, std::string_view name = "",
              const EmbeddingOptions& options = {});

}  // namespace opgrad
