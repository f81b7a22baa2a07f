#include <numeric>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/nn/window.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

std::vector<int64_t> SpatialAxes(const OpInfo& op) {
  const Images images(op, "X");
  std::vector<int64_t> axes(images.spatial.rank());
  std::iota(axes.begin(), axes.end(), images.first_spatial_axis());
  return axes;
}

}  // namespace

OPGRAD_REGISTER_OP(global_avg_pool)
    .Doc("The mean of each channel of each image: [N, C, ...] gives [N, C, 1, ..., 1].")
    .Input("X")
    .Output("Out")
    .With(LayoutAttr)
    .Body([](const OpContext& op, Var x) { return Mean(x, SpatialAxes(op), true); })
    .Example({{"X", {{{1.0, 3.0}, {4.0, 8.0}}}}}, {{"Out", {{{2.0}, {6.0}}}}})
    .Sample({{"X", Draw({2, 3, 4, 5})}}, {{"channels_last", true}})
    .Invalid({{"X", Draw({2, 3})}}, {}, "at least one more");

OPGRAD_REGISTER_OP(global_max_pool)
    .Doc(
        "The largest element of each channel of each image: [N, C, ...] gives [N, C, 1, ..., 1]. "
        "As in max_pool2d, and unlike in max, the gradient goes to the first winner alone.")
    .Input("X")
    .Output("Out")
    .With(LayoutAttr)
    .Accepts(kNumbers)
    .Body([](const OpContext& op, Var x) {
      const std::vector<int64_t> axes = SpatialAxes(op);
      const Var flat = Flatten(x, axes.front(), axes.back());
      const Var largest = TakeAlongAxis(flat, ArgMax(flat, axes.front(), true), axes.front());
      return Unsqueeze(largest, std::vector(axes.begin() + 1, axes.end()));
    })
    .Example({{"X", {{{1.0, 3.0}, {8.0, 4.0}}}}}, {{"Out", {{{3.0}, {8.0}}}}})
    .Sample({{"X", Draw({2, 3, 4, 5})}})
    .Sample({{"X", Draw({2, 3, 4, 5})}}, {{"channels_last", true}});

}  // namespace opgrad
