#include "opgrad/operators/axes.h"

#include <numeric>

namespace opgrad {

std::vector<int64_t> AxesOf(const OpInfo& op, int rank) {
  if (op.Given("axis")) return NormalizeAxes(op.Ints("axis"), rank);
  std::vector<int64_t> all(rank);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace opgrad
