// Nodes that work on boxes in images.

#include "opgrad/operators/nn/nms.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

Var SuppressBoxes(Call& n) {
  const auto setting = [&](size_t input, DType dtype) {
    return n.Has(input) ? Reshape(n[input], {}) : n.Constant(0, dtype);
  };
  Var boxes = n[0];
  if (n.Bool("center_point_box")) {
    const Vars parts = Split(boxes, 2, -1);
    boxes = Concat({parts[0] - parts[1] / 2, parts[0] + parts[1] / 2}, -1);
  }
  const Var scores = n.Has(4) ? Where(n[1] > Reshape(n[4], {}), n[1], NAN) : n[1];
  const Size most = n.SizeIn(Clip(setting(2, DType::kInt64), 0, scores.size(-1)));
  const Var kept = Nms(boxes, scores, setting(3, boxes.dtype()), most), places = Nonzero(kept >= 0);
  const Var image = Gather(places, 0, 1), label = Gather(places, 1, 1);
  const Var flat = (image * kept.size(1) + label) * most + Gather(places, 2, 1);
  return Stack({image, label, Gather(Flatten(kept), flat)}, 1);
}

// Regions are sampled into [regions, bins down, samples down, bins across, samples across,
// channels]. What belongs to one image axis has size 1 on the other's two.
constexpr int kSampledRank = 6;
constexpr int BinAxis(int axis) { return 1 + 2 * axis; }
const Integers kSampleAxes = {2, 4};

Var Counting(const Call& n, const Size& count, int axis) {
  return AlignAt(Cast(Places(n, count), n[0].dtype()), axis, kSampledRank);
}

Var Coordinate(const Call& n, int column) {
  return AlignAt(Gather(n[1], column, 1), 0, kSampledRank);
}

// Every region gets as many samples as the one that needs the most.
Size MostOf(const Call& n, const Var& counts) {
  return n.SizeIn(Max(Concat(
      {Flatten(Cast(counts, DType::kInt64)), FillConstant(n.program(), {1}, 1, DType::kInt64)})));
}

class Pixels {
 public:
  Pixels(const Var& x, const Var& image) : x_(x) {
    RequireRank(x, 4, 4);
    table_ = Flatten(MoveAxis(x, 1, 3), 0, 2);
    image_ = Apply("normalize_index", {x, As(image, DType::kInt64)}, {{"axis", 0}});
  }

  // A place outside the image counts as the nearest inside.
  Var At(const Var& row, const Var& column) const {
    const auto held = [&](const Var& place, int axis) {
      return Clip(Cast(place, DType::kInt64), 0, x_.size(axis) - 1);
    };
    const Var flat = (image_ * x_.size(2) + held(row, 2)) * x_.size(3) + held(column, 3);
    return Gather(table_, Squeeze(flat, -1));
  }

 private:
  Var x_, table_, image_;
};

// RoiAlign's samples along one image axis.
struct Samples {
  Samples(const Call& n, int axis) {
    const bool shifted =
        n.opset() >= 16 && n.Choice("coordinate_transformation_mode",
                                    {"half_pixel", "output_half_pixel"}) == "half_pixel";
    const auto edge = [&](int column) {
      return Coordinate(n, column) * n.Float("spatial_scale", 1) - (shifted ? 0.5 : 0.0);
    };
    const Var start = edge(1 - axis), length = edge(3 - axis) - start;
    const int64_t bins = n.Int(axis == 0 ? "output_height" : "output_width", 1);
    const int64_t given = n.Int("sampling_ratio", 0);
    const Var bin = (shifted ? length : Maximum(length, 1)) / bins;
    const Var wanted = given > 0 ? OnesLike(bin) * given : Ceil(bin);
    const Var sample = Counting(n, given > 0 ? given : MostOf(n, wanted), BinAxis(axis) + 1);
    count = Maximum(wanted, 1);
    const Var at = start + Counting(n, bins, BinAxis(axis)) * bin + (sample + 0.5) * bin / count;
    const Size size = n[0].size(2 + axis);
    const Var held = Clip(at, 0, size - 1), inside = LogicalAnd(at >= -1, at <= size);
    taken = sample < wanted;
    low = Floor(held);
    weights = {Where(inside, 1 - (held - low), 0), Where(inside, held - low, 0)};
  }

  Var count, taken, low;
  Vars weights;  // Of the pixels `low` and `low + 1`.
};

Var AlignRegions(Call& n) {
  const Pixels pixels(n[0], AlignAt(n[2], 0, kSampledRank));
  const Samples down(n, 0), across(n, 1);
  const bool averages = n.Choice("mode", {"avg", "max"}) == "avg";
  Var samples;
  for (int i : {0, 1}) {
    for (int j : {0, 1}) {
      const Var term =
          pixels.At(down.low + i, across.low + j) * (down.weights[i] * across.weights[j]);
      samples = !samples ? term : averages ? samples + term : Maximum(samples, term);
    }
  }
  const Var taken = LogicalAnd(down.taken, across.taken);
  const Var bins =
      averages
          ? Sum(Where(taken, samples, 0) / (down.count * across.count), kSampleAxes)
          : Where(Any(taken, kSampleAxes), Max(Where(taken, samples, -INFINITY), kSampleAxes), 0);
  return MoveAxis(bins, 3, 1);
}

Var PoolRegions(Call& n) {
  const Integers shape = n.Ints("pooled_shape");
  OPGRAD_REQUIRE(shape.size() == 2, "its pooled_shape needs a height and a width.");
  const Pixels pixels(n[0], Coordinate(n, 0));
  const auto edge = [&](int column) {
    const Var scaled = Coordinate(n, column) * n.Float("spatial_scale", 1);
    return Trunc(scaled + Sign(scaled) / 2);
  };
  Vars places, taken;
  for (int axis : {0, 1}) {
    const Var start = edge(2 - axis), bin = Maximum(edge(4 - axis) - start + 1, 1) / shape[axis];
    const Var i = Counting(n, shape[axis], BinAxis(axis));
    const Var first = Clip(Floor(i * bin) + start, 0, n[0].size(2 + axis));
    const Var end = Clip(Ceil((i + 1) * bin) + start, 0, n[0].size(2 + axis));
    places.push_back(first + Counting(n, MostOf(n, end - first), BinAxis(axis) + 1));
    taken.push_back(places.back() < end);
  }
  const Var both = LogicalAnd(taken[0], taken[1]);
  const Var largest = Max(Where(both, pixels.At(places[0], places[1]), -INFINITY), kSampleAxes);
  return MoveAxis(Where(Any(both, kSampleAxes), largest, 0), 3, 1);
}

const Converters kDetection = {
    {"MaxRoiPool", 2, "pooled_shape spatial_scale", PoolRegions},
    {"NonMaxSuppression", 5, "center_point_box", SuppressBoxes},
    {"RoiAlign", 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     AlignRegions},
};

}  // namespace
}  // namespace opgrad::onnx
