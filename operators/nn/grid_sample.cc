#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/nn/interpolation.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Shape SampledShape(const OpInfo& op) {
  const Shape &x = op.shape("X"), &grid = op.shape("Grid");
  OPGRAD_REQUIRE(x.rank() >= 3 && x.rank() <= 5 && grid.rank() == x.rank() &&
                     Compatible(grid[0], x[0]) && Compatible(grid[-1], x.rank() - 2),
                 op.Describe("X"), " and ", op.Describe("Grid"),
                 "; with k spatial axes, from 1 to 3, they must be [N, C, ...] and [N, ..., k].");
  Shape shape = x.Slice(0, 2);
  for (int64_t size : grid.Slice(1, grid.rank() - 1)) shape.push_back(size);
  return shape;
}

// Where a position outside the axis reads from.
Var Bounded(const OpInfo& op, Var at, const Var& size) {
  if (op.String("padding_mode") == "zeros") return at;
  if (op.String("padding_mode") == "reflection") {
    const double margin = op.Bool("align_corners") ? 0 : 0.5;
    const Var period = 2 * Maximum(size + (2 * margin - 1), 1),
              phase = Remainder(at + margin, period);
    at = Minimum(phase, period - phase) - margin;
  }
  return Clip(at, 0, size - 1);
}

Var Sample(const OpContext& op, const Var& x, const Var& grid) {
  const int axes = x.rank() - 2;
  Vars sizes;
  Sizes shape = {x.size(0), x.size(1)};
  for (int axis = 0; axis < axes; ++axis) {
    sizes.push_back(Operand(x.size(-1 - axis)).In(op.program(), op.dtype()));
    shape.push_back(grid.size(1 + axis));
  }
  const Var size = Stack(sizes), coordinate = Flatten(grid, 1, -2);
  const Var at = op.Bool("align_corners") ? (coordinate + 1) * 0.5 * (size - 1)
                                          : ((coordinate + 1) * size - 1) * 0.5;
  // From Grid's order to [N, axis, tap, point], with one tap.
  const auto by_axis = [](const Var& v) { return Unsqueeze(Transpose(Flip(v, 2), {0, 2, 1}), 2); };
  const auto blend = [&](const Var& places, const Var& weights) {
    return Reshape(Apply("blend_pixels", {x, places, weights}), shape);
  };
  if (op.String("mode") == "nearest") return blend(by_axis(Round(Bounded(op, at, size))), {});
  const int radius = op.String("mode") == "bicubic" ? 2 : 1;
  const Var step = Unsqueeze(Cast(Arange(op.program(), 1 - radius, radius + 1), op.dtype()), 1);
  const Var place = by_axis(at), low = Floor(place);
  const Var distance = (place - low - step) * Sign(0.5 - step);
  return blend(Bounded(op, low + step, by_axis(Reshape(size, {1, 1, axes}))),
               radius == 2 ? CubicWeight(distance, -0.75) : 1 - distance);
}

}  // namespace

OPGRAD_REGISTER_OP(grid_sample)
    .Doc(
        "X, which is [N, C, ...], read at the points of Grid, which is [N, ..., k] for k spatial "
        "axes. A point's first coordinate goes along X's last axis, and -1 and 1 are an axis's "
        "ends. The result is [N, C] followed by Grid's spatial sizes.")
    .Input("X")
    .Input("Grid")
    .Output("Out")
    .Attr("mode", "bilinear", "How values between pixels are found.")
    .OneOf({"bilinear", "nearest", "bicubic"})
    .Attr("padding_mode", "zeros", "What lies outside X.")
    .OneOf({"zeros", "border", "reflection"})
    .Attr("align_corners", false,
          "Whether the ends are the centres of the end pixels, rather than their edges.")
    .Shape(SampledShape)
    .Body(&Sample)
    .Example({{"X", {{{1.0, 5.0}}}}, {"Grid", {{{0.25}, {1.0}}}}}, {{"Out", {{{4.0, 2.5}}}}})
    .Sample({{"X", Draw({2, 2, 3, 4})}, {"Grid", Draw({2, 2, 3, 2})}}, {{"padding_mode", "border"}})
    .Sample({{"X", Draw({1, 2, 3})}, {"Grid", Draw({1, 5, 1})}},
            {{"mode", "bicubic"}, {"padding_mode", "reflection"}, {"align_corners", true}})
    .Sample({{"X", Draw({1, 1, 2, 3, 2})}, {"Grid", Draw({1, 2, 1, 2, 3})}}, {{"mode", "nearest"}})
    .Invalid({{"X", Draw({1, 1, 2, 2})}, {"Grid", Draw({1, 2, 2, 3})}}, {}, "[N, ..., k]");

}  // namespace opgrad
