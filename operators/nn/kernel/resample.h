#pragma once

#include <cstdint>
#include <vector>

#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

// A linear map along one axis: for each place of the result, the places that it adds up.
struct AxisMap {
  struct Term {
    int64_t source;
    double weight;
  };

  AxisMap Transposed() const;

  int64_t inputs = 1;
  std::vector<std::vector<Term>> outputs = {{{0, 1}}};
};

// Maps the rows and the columns of `from`, which is [planes, rows, columns, inner], in one pass.
// Both slots hold floats, and neither is empty.
Call BindResample(const KernelContext& k, std::string_view from, std::string_view to,
                  const AxisMap& rows, const AxisMap& columns, int64_t inner);

}  // namespace opgrad
