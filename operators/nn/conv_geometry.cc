#include "opgrad/operators/nn/conv_geometry.h"

namespace opgrad {
namespace {

Shape SpatialSizeAttr(const OpInfo& op, int axes) {
  const Shape size = op.ShapeAttr("size");
  OPGRAD_REQUIRE(size.rank() == axes, "`size` is ", size, "; it needs a value for each of the ",
                 axes, " spatial axes.");
  return size;
}

int64_t PerGroup(const OpInfo& op, std::string_view slot, int64_t channels) {
  const int64_t groups = op.Int("groups");
  if (channels == kUnknown) return kUnknown;
  OPGRAD_REQUIRE(channels % groups == 0, op.Describe(slot), "; its ", channels,
                 " channels do not divide into ", groups, " groups.");
  return channels / groups;
}

Shape WeightShape(const OpInfo& op, const Images& x, const Images& y) {
  PerGroup(op, "Y", y.channels);
  Shape w = {y.channels, PerGroup(op, "X", x.channels)};
  for (int64_t size : SpatialSizeAttr(op, x.spatial.rank())) w.push_back(size);
  return w;
}

}  // namespace

void ConvAttrs(OpBuilder& record) {
  record.Attr("stride", std::vector<int64_t>{1}, "The step between windows.")
      .Range(1, kLargestStep)
      .With(PaddingAttr)
      .With(DilationAttr)
      .Attr("groups", 1, "Cuts the channels into this many parts that do not mix.")
      .Range(1)
      .With(LayoutAttr);
}

ConvOptions ConvOptionsOf(const OpInfo& op) {
  return {.stride = op.Ints("stride"),
          .padding = op.Ints("padding"),
          .dilation = op.Ints("dilation"),
          .groups = op.Int("groups"),
          .channels_last = op.Bool("channels_last")};
}

ConvGeometry ConvGeometry::Of(const OpInfo& op, ConvResult result) {
  const char* const first = result == ConvResult::kX ? "Y" : "X";
  const char* const second = result == ConvResult::kW ? "Y" : "W";
  const auto both = [&] { return StrCat(op.Describe(first), " and ", op.Describe(second)); };
  RequireImages(op, first);
  const int rank = op.shape(first).rank();
  OPGRAD_REQUIRE(op.shape(second).rank() == rank, both(), "; they must have as many axes.");

  Images x(op, first), y(op, result == ConvResult::kY ? "X" : "Y");
  const int64_t groups = op.Int("groups");
  const Shape w = result == ConvResult::kW ? WeightShape(op, x, y) : op.shape("W");
  if (result != ConvResult::kW) PerGroup(op, "W", w[0]);
  if (result == ConvResult::kX) {
    x.channels = MultiplySizes(w[1], groups);
    x.spatial = SpatialSizeAttr(op, rank - 2);
  }
  const SlidingWindow window(op, x.spatial, w.Slice(2, rank));
  if (result == ConvResult::kY) {
    y.channels = w[0];
    y.spatial = window.OutputSizes();
  }

  OPGRAD_REQUIRE(Compatible(x.channels, MultiplySizes(w[1], groups)), both(), "; X has ",
                 x.channels, " channels, but W's second size times `groups` is ", w[1] * groups,
                 ".");
  const Shape expected = [&] {
    Images images = x;
    images.channels = w[0];
    images.spatial = window.OutputSizes();
    return images.shape();
  }();
  OPGRAD_REQUIRE(Compatible(y.shape(), expected), both(), "; the convolution of ", x.shape(),
                 " with ", w, " gives ", expected, ", which Y must be.");
  return {result, x, y, w, groups, window};
}

Shape ConvGeometry::ResultShape() const {
  return result == ConvResult::kW ? w : (result == ConvResult::kX ? x : y).shape();
}

}  // namespace opgrad
