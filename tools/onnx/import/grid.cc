// Nodes that read images at points.

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/nn/grid_sample.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/slide.h"

namespace opgrad::onnx {
namespace {

Var SampleGrid(Call& n) {
  const std::string_view mode =
      n.Choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const DType dtype = IsFloat(n[0].dtype()) ? n[0].dtype() : DType::kFloat64;
  const GridSampleOptions options = {
      mode == "nearest"         ? "nearest"
      : mode.ends_with("cubic") ? "bicubic"
                                : "bilinear",
      std::string(n.Choice("padding_mode", {"zeros", "border", "reflection"})),
      n.Bool("align_corners")};
  return As(GridSample(As(n[0], dtype), As(n[1], dtype), options), n[0].dtype());
}

Var AffineGrid(Call& n) {
  const Sizes size = n.SizesIn(n[1]);
  OPGRAD_REQUIRE(size.size() == 4 || size.size() == 5, "its size needs two or three spatial axes.");
  Vars lines;
  for (const Size& pixels : Sizes(size.begin() + 2, size.end())) {
    const Var i = Cast(Places(n, pixels), DType::kFloat64);
    lines.push_back(n.Bool("align_corners") ? 2 * i / Larger(pixels - 1, 1) - 1
                                            : (2 * i + 1) / pixels - 1);
  }
  const Vars grids = Meshgrid(lines);
  Vars coordinates(grids.rbegin(), grids.rend());
  coordinates.push_back(OnesLike(grids[0]));
  const Var points = Flatten(Stack(coordinates, -1), 0, -2);
  const Var moved = As(Gemm(points, As(n[0], DType::kFloat64), false, true), n[0].dtype());
  return Reshape(moved, Joined({{n[0].size(0)}, grids[0].sizes(), {grids.size()}}));
}

// Each tap of each window is read at a point of its own, and a product does the rest.
Var DeformedConv(Call& n) {
  const Var x = n[0], weight = n[1];
  const std::vector<Slide> slides = SlidesOver(n, x, SizesOf(weight, 2));
  const int axes = x.rank() - 2;
  const int64_t groups = n.Int("group", 1), movers = n.Int("offset_group", 1);
  const Sizes window = SizesOf(weight, 2), output = SizesOf(n[2], 2);
  const Size batch = x.size(0), images = batch * movers, taps = Product(window),
             pixels = Product(output);
  // In float64, since the grid's coordinates cannot hold whole pixels exactly.
  const Var offsets =
      Reshape(As(n[2], DType::kFloat64), Joined({{images}, window, {axes}, output}));
  Vars coordinates;
  for (int i = axes - 1; i >= 0; --i) {
    const Size size = x.size(2 + i);
    const Var usual =
        Transpose(slides[i].Taps(n.program(), slides[i].Count(size))) - slides[i].before;
    Sizes shape(2 * axes, 1);
    shape[i] = usual.size(0);
    shape[axes + i] = usual.size(1);
    const Var at = Gather(offsets, i, 1 + axes) + Cast(Reshape(usual, shape), DType::kFloat64);
    coordinates.push_back((2 * at + 1) / size - 1);
  }
  const Sizes points = Joined({{images, taps * pixels}, Sizes(axes - 1, 1), {axes}});
  const Var sampled = GridSample(
      Reshape(As(x, DType::kFloat64), Joined({{images, x.size(1) / movers}, SizesOf(x, 2)})),
      Reshape(Stack(coordinates, -1), points));
  Var columns = Reshape(As(sampled, x.dtype()), {images, sampled.size(1), taps, pixels});
  if (n.Has(4)) columns = columns * Reshape(n[4], {images, 1, taps, pixels});
  const Size depth = weight.size(1) * taps;
  const Var y = MatMul(Reshape(weight, {groups, weight.size(0) / groups, depth}),
                       Reshape(columns, {batch, groups, depth, pixels}));
  return AddBias(Reshape(y, Joined({{batch, weight.size(0)}, output})), n.Optional(3));
}

const Converters kGrids = {
    {"AffineGrid", 2, "align_corners", AffineGrid},
    {"DeformConv", 5, "dilations group kernel_shape offset_group pads strides", DeformedConv},
    {"GridSample", 2, "align_corners mode padding_mode", SampleGrid},
};

}  // namespace
}  // namespace opgrad::onnx
