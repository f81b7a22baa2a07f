// Nodes that read images at points.

#include "opgrad/operators/linalg/linalg.h"
#include "opgrad/operators/nn/grid_sample.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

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

const Converters kGrids = {
    {"AffineGrid", 2, "align_corners", AffineGrid},
    {"GridSample", 2, "align_corners mode padding_mode", SampleGrid},
};

}  // namespace
}  // namespace opgrad::onnx
