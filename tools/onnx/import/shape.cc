// Nodes that rearrange, cut, join and pad tensors.

#include <algorithm>

#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

// `size`, or `other` where it is `marker`.
Size Replacing(const Size& size, int64_t marker, const Size& other) {
  if (size.known()) return size.value() == marker ? other : size;
  return AreSame(size, other) ? size : Size(Where(Equal(size, marker), other, size));
}

// The -1 in a shape whose other unknown sizes are just those of the input is known at import.
void InferRest(const Call& n, Sizes& shape) {
  const auto rest = std::ranges::find_if(shape, [](const Size& size) { return Is(size, -1); });
  if (rest == shape.end()) return;
  Sizes others(shape.begin(), rest);
  others.insert(others.end(), rest + 1, shape.end());
  Size whole = 1;
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    const Size size = n.SizeOf(n[0], axis);
    const auto twin = std::ranges::find_if(others, [&](const Size& s) { return AreSame(s, size); });
    if (twin != others.end()) {
      others.erase(twin);
    } else if (size.known()) {
      whole = whole * size;
    } else {
      return;
    }
  }
  const auto positive = [](const Size& size) { return size.known() && size.value() > 0; };
  if (std::ranges::all_of(others, positive)) *rest = whole / Product(others);
}

Var ReshapeInput(Call& n) {
  Sizes shape = n.SizesIn(n[1]);
  for (int axis = 0; !n.Bool("allowzero") && axis < shape.size(); ++axis) {
    const bool may_copy = Is(shape[axis], 0) || (!shape[axis].known() && axis < n[0].rank());
    if (may_copy) shape[axis] = Replacing(shape[axis], 0, n.SizeOf(n[0], axis));
  }
  InferRest(n, shape);
  return Reshape(n[0], shape);
}

Var Expand(Call& n) {
  const Var x = n[0];
  Sizes shape = n.SizesIn(n[1]);
  if (shape.size() < x.rank()) shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  for (int back = 1; back <= x.rank(); ++back) {
    Size& size = shape.end()[-back];
    if (x.shape()[-back] != 1) size = Replacing(size, 1, n.SizeOf(x, -back));
  }
  return BroadcastTo(x, shape);
}

Var FlattenInput(Call& n) {
  const int rank = n[0].rank();
  const int axis = n.Int("axis", 1) == rank ? rank : NormalizeAxis(n.Int("axis", 1), rank);
  return Reshape(n[0], {Product(SizesOf(n[0], 0, axis)), Product(SizesOf(n[0], axis))});
}

Var SqueezeInput(Call& n) {
  Integers axes = n.AxesAt(1);
  if (!n.Has(1) && axes.empty()) {
    for (int axis = 0; axis < n[0].rank(); ++axis) {
      if (n.Require(n[0].size(axis), "which axes have size 1") == 1) axes.push_back(axis);
    }
  }
  return Squeeze(n[0], axes);
}

Var SliceInput(Call& n) {
  const bool old = n.opset() < 10;
  const Sizes starts = old ? ToSizes(n.Ints("starts")) : n.SizesIn(n[1]);
  const Sizes ends = old ? ToSizes(n.Ints("ends")) : n.SizesIn(n[2]);
  const Integers axes = n.Has(3) || n.Given("axes") ? n.AxesAt(3) : AxisRange(0, starts.size());
  const Integers steps = n.Has(4) ? n.Require(n[4], "its steps").ToVector<int64_t>() : Integers();
  return Slice(n[0], axes, starts, ends, steps);
}

Values SplitInput(Call& n) {
  const int64_t axis = n.Int("axis", 0), parts = std::ssize(n.node().outputs);
  Sizes sizes = n.Has(1) ? n.SizesIn(n[1]) : ToSizes(n.Ints("split", {}));
  if (n.Given("num_outputs")) {
    OPGRAD_REQUIRE(n.Int("num_outputs") == parts && parts > 0, "num_outputs is ",
                   n.Int("num_outputs"), ", but it has ", parts, " outputs.");
    const Size whole = n[0].size(axis), part = (whole + (parts - 1)) / parts;
    sizes.assign(parts, part);
    sizes.back() = whole - part * (parts - 1);
  }
  const Vars results = sizes.empty() ? Split(n[0], parts, axis) : SplitSizes(n[0], sizes, axis);
  return {results.begin(), results.end()};
}

Var PadInput(Call& n) {
  Var x = n[0];
  const Sizes pads = n.opset() < 11 ? ToSizes(n.Ints("pads")) : n.SizesIn(n[1]);
  const Integers axes = n.Has(3) ? NormalizeAxes(n.AxesAt(3), x.rank()) : AxisRange(0, x.rank());
  OPGRAD_REQUIRE(pads.size() == 2 * axes.size(), "it has ", pads.size(), " pads for ", axes.size(),
                 " axes; each needs two.");
  Sizes before(x.rank(), 0), after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  const std::string_view mode = n.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") {
    if (!n.Has(2) || n[2].shape().count() == 0)
      return PadOrCrop(x, before, after, n.Float("value", 0));
    const std::optional<Tensor> value = n.Find(n[2]);
    if (value && std::abs(value->item()) < 0x1p53)
      return PadOrCrop(x, before, after, value->item());
    const Var inside =
        PadOrCrop(FillConstant(n.program(), x.sizes(), 1, DType::kBool), before, after);
    return Where(inside, PadOrCrop(x, before, after), Reshape(n[2], {}));
  }
  // What is cropped is not repeated.
  for (int axis = 0; axis < x.rank(); ++axis) {
    x = PadAxis(x, axis, -Larger(-before[axis], 0), -Larger(-after[axis], 0));
    before[axis] = Larger(before[axis], 0);
    after[axis] = Larger(after[axis], 0);
    if (mode != "wrap" || (Is(before[axis], 0) && Is(after[axis], 0))) continue;
    const Var places = Arange(n.program(), -before[axis], x.size(axis) + after[axis]);
    x = Gather(x, Remainder(places, x.size(axis)), axis);
  }
  return mode == "wrap" ? x : Pad(x, before, after, mode);
}

Var CenterCropPad(Call& n) {
  Var x = n[0];
  const Sizes shape = n.SizesIn(n[1]);
  const Integers axes = n.Ints("axes", AxisRange(0, x.rank()));
  OPGRAD_REQUIRE(shape.size() == axes.size(), "it has ", shape.size(), " sizes for ", axes.size(),
                 " axes.");
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size added = shape[i] - x.size(axes[i]);
    const Size before = Larger(added, 0) / 2 - Larger(-added, 0) / 2;
    x = PadAxis(x, axes[i], before, added - before);
  }
  return x;
}

int64_t BlockSize(const Call& n) {
  RequireRank(n[0], 4, 4);
  OPGRAD_REQUIRE(n.Int("blocksize") > 0, "its blocksize must be positive.");
  return n.Int("blocksize");
}

bool DepthFirst(const Call& n) { return n.Choice("mode", {"DCR", "CRD"}) == "DCR"; }

Var DepthToSpace(Call& n) {
  const int64_t b = BlockSize(n);
  const Sizes s = n[0].sizes();
  const Size c = s[1] / b / b;
  const Var blocks =
      DepthFirst(n) ? Transpose(Reshape(n[0], {s[0], b, b, c, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
                    : Transpose(Reshape(n[0], {s[0], c, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return Reshape(blocks, {s[0], c, s[2] * b, s[3] * b});
}

Var SpaceToDepth(Call& n) {
  const int64_t b = BlockSize(n);
  const Sizes s = n[0].sizes();
  const Var blocks = Reshape(n[0], {s[0], s[1], s[2] / b, b, s[3] / b, b});
  const Integers order = DepthFirst(n) ? Integers{0, 3, 5, 1, 2, 4} : Integers{0, 1, 3, 5, 2, 4};
  return Reshape(Transpose(blocks, order), {s[0], s[1] * b * b, s[2] / b, s[3] / b});
}

Var Trilu(Call& n) {
  RequireRank(n[0], 2);
  const Var diagonal = Places(n, n[0].size(-1)) - Unsqueeze(Places(n, n[0].size(-2)), 1);
  const Size k = n.Has(1) ? n.SizeIn(n[1]) : 0;
  return Where(n.Bool("upper", true) ? diagonal >= k : diagonal <= k, n[0], 0);
}

const Converters kShapes = {
    {"CenterCropPad", 2, "axes", CenterCropPad},
    {"Concat", kAnyNumber, "axis", [](Call& n) { return Concat(n.Tensors(), n.Int("axis")); }},
    {"DepthToSpace", 1, "blocksize mode", DepthToSpace},
    {"Expand", 2, "", Expand},
    {"Flatten", 1, "axis", FlattenInput},
    {"Pad", 4, "mode pads value", PadInput},
    {"Reshape", 2, "allowzero", ReshapeInput},
    {"Slice", 5, "axes ends starts", SliceInput},
    {"SpaceToDepth", 1, "blocksize mode", SpaceToDepth},
    {"Split", 2, "axis num_outputs split", SplitInput},
    {"Squeeze", 2, "axes", SqueezeInput},
    {"Tile", 2, "", [](Call& n) { return Tile(n[0], n.SizesIn(n[1])); }},
    {"Transpose", 1, "perm",
     [](Call& n) { return n.Given("perm") ? Transpose(n[0], n.Ints("perm")) : Transpose(n[0]); }},
    {"Trilu", 2, "upper", Trilu},
    {"Unsqueeze", 2, "axes", [](Call& n) { return Unsqueeze(n[0], n.AxesAt(1)); }},
};

}  // namespace
}  // namespace opgrad::onnx
