#include "opgrad/operators/axis_attr.h"

#include <numeric>

namespace opgrad {

int AxisOf(const OpInfo& op) { return NormalizeAxis(op.Int("axis"), op.shape("X").rank()); }

Lines LinesAlongAxis(const OpInfo& op) { return Lines::Along(op.shape("X"), AxisOf(op)); }

std::vector<int64_t> AxesOf(const OpInfo& op, int rank) {
  if (op.Given("axis")) return NormalizeAxes(op.Ints("axis"), rank);
  std::vector<int64_t> all(rank);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace opgrad
