// Export rules for operators that make tensors, move their elements or index them.

#include <algorithm>
#include <utility>

#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/nn/labels.h"
#include "opgrad/tools/onnx/export/rule.h"

namespace opgrad::onnx::exporting {
namespace {

NodeAttrs Along(int64_t axis) { return {{"axis", NodeAttr::Int(axis)}}; }

Value Expand(const Value& x, const Values& sizes) {
  return Emit("Expand", {x, Joined(*x.graph, sizes)});
}

Value Flatten(const Op& op) {
  const Value x = op.Input("X");
  Values sizes = SizesOf(x);
  if (sizes.empty()) return Flat(x);
  const auto at = [&](const char* name) {
    return sizes.begin() + NormalizeAxis(op.Int(name), op.shape("X").rank());
  };
  const auto first = at("start_axis"), end = at("stop_axis") + 1;
  *first = Product(op.graph(), Values(first, end));
  sizes.erase(first + 1, end);
  return Reshape(x, sizes);
}

Value SqueezeOnes(const Op& op) {
  Ints axes = AxesOf(op, op.shape("X").rank());
  if (!op.Given("axis"))
    std::erase_if(axes, [&](int64_t axis) { return op.shape("X")[axis] != 1; });
  return Squeeze(op.Input("X"), axes);
}

Value Permute(const Op& op) {
  const int rank = op.shape("X").rank();
  if (op.Given("axes")) return Transpose(op.Input("X"), NormalizeAxes(op.Ints("axes"), rank));
  const Ints axes = Count(0, rank);
  return Transpose(op.Input("X"), {axes.rbegin(), axes.rend()});
}

Values Split(const Op& op) {
  const Value x = op.Input("X");
  const Values sizes = op.Given("sizes")
                           ? op.Sizes("sizes")
                           : Values(op.Int("parts"), SizeOf(x, op.Axis()) / Ints{op.Int("parts")});
  if (sizes.empty()) return {};
  return EmitAll("Split", {x, Joined(op.graph(), sizes)}, Along(op.Axis()),
                 std::vector(sizes.size(), x.dtype));
}

// The bounds of slice or unslice, as ONNX's Slice takes them.
struct Bounds {
  Bounds(const Op& op, const Value& whole)
      : axes(NormalizeAxes(op.Ints("axes"), whole.shape.value().rank())),
        steps(op.Ints("steps")),
        starts(op.Sizes("starts")),
        stops(op.Sizes("stops")) {
    steps.resize(axes.size(), 1);
    for (size_t i = 0; i < axes.size(); ++i) {
      if (steps[i] > 0) continue;
      // Going backward from before the first element gives nothing, but in ONNX that element.
      const Value size = SizeOf(whole, axes[i]);
      stops[i] = Where(starts[i] < 0 - size, size, Where(stops[i] > size, size, stops[i]));
    }
  }

  Ints axes, steps;
  Values starts, stops;
};

Value Slice(const Op& op) {
  const Value x = op.Input("X");
  const auto [axes, steps, starts, stops] = Bounds(op, x);
  if (axes.empty()) return x;
  return Emit("Slice", {x, Joined(op.graph(), starts), Joined(op.graph(), stops), axes, steps});
}

// Merges slices along an axis into x. `places` is a vector, and `updates` has x's rank. ScatterND
// would need no index for each element, but runtimes let its threads race where places repeat.
Value ScatterSlices(const Value& x, int rank, int64_t axis, const Value& places,
                    const Value& updates, const char* reduction) {
  const Value index =
      Emit("Expand", {Unsqueeze(places, Count(1, rank - axis)), Emit("Shape", {updates})});
  NodeAttrs attrs = Along(axis);
  attrs["reduction"] = NodeAttr::String(reduction);
  return Emit("ScatterElements", {x, index, updates}, attrs);
}

Value Unslice(const Op& op) {
  const Value like = op.Input("Like");
  const auto [axes, steps, starts, stops] = Bounds(op, like);
  Value x = op.Input("X");
  Values sizes = SizesOf(x);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Value size = sizes[axes[i]] = SizeOf(like, axes[i]);
    const Value places =
        Emit("Slice", {Places(size), starts[i], stops[i], Ints{0}, Ints{steps[i]}});
    x = ScatterSlices(op.Full(sizes, 0, x.dtype), op.shape("X").rank(), axes[i], places, x, "none");
  }
  return x;
}

Value Scatter(const Op& op, bool accumulate, bool clip) {
  const Value x = op.Input("X"), index = op.Input("Index");
  const int axis = op.Axis(), rank = op.shape("X").rank();
  Values sizes = SizesOf(x);
  const Value size = std::exchange(sizes[axis], Product(op.graph(), SizesOf(index)));
  Value places = Flat(Cast(index, DType::kInt64)), updates = Reshape(op.Input("Updates"), sizes);
  if (clip) places = Where(places < 0, 0, Where(places < size, places, size - 1));
  if (accumulate) {
    // Bools add up as in `or`, which counts that are cast back to bool do too.
    return ScatterSlices(x, rank, axis, places, updates, "add");
  }
  // ONNX does not say which of several updates of a place wins, so all become the last.
  const Value last =
      ScatterSlices(op.Full({size}, 0, DType::kInt64), 1, 0, places, Places(sizes[axis]), "max");
  updates = Gather(updates, Gather(last, places), axis);
  return ScatterSlices(x, rank, axis, places, updates, "none");
}

Value Pad(const Op& op) {
  const Value x = op.Input("X");
  if (op.String("mode") != "constant" || op.shape("X").rank() == 0) return {};
  Values pads = op.Sizes("before");
  std::ranges::copy(op.Sizes("after"), std::back_inserter(pads));
  const Value fill = op.graph().Constant(Tensor::Of(op.Float("value"), op.dtype()).As(x.dtype));
  return Emit("Pad", {x, Joined(op.graph(), pads), fill});
}

Value Roll(const Op& op) {
  const Value x = op.Input("X");
  const Ints shifts = op.Ints("shift");
  const bool flat = !op.Given("axis");
  Value rolled = flat ? Flat(x) : x;
  for (size_t i = 0; i < shifts.size(); ++i) {
    const int axis = flat ? 0 : NormalizeAxis(op.Ints("axis")[i], op.shape("X").rank());
    const Value size = flat ? Product(op.graph(), SizesOf(x)) : SizeOf(x, axis);
    const Value period = Where(size > 0, size, 1), shift = Emit("Mod", {Ints{shifts[i]}, period});
    rolled = Gather(rolled, Emit("Mod", {Places(size) - shift, period}), axis);
  }
  return flat ? Reshape(rolled, SizesOf(x)) : rolled;
}

Value Tile(const Op& op) {
  Values reps = op.Sizes("reps");
  const int64_t more = std::ssize(reps) - op.shape("X").rank();
  reps.insert(reps.begin(), std::max<int64_t>(-more, 0), SizeOf(op.graph(), 1));
  const Value x = Unsqueeze(op.Input("X"), Count(0, more));
  return reps.empty() ? x : Emit("Tile", {x, Joined(op.graph(), reps)});
}

Value FlatNonzero(const Op& op) {
  const Values size = op.Sizes("size");
  const Value found = Flat(Emit("NonZero", {Flat(op.Input("Mask"))}));
  const Value padded = Emit("Concat", {found, op.Full(size, 0, DType::kInt64)}, Along(0));
  return Emit("Slice", {padded, Ints{0}, size[0]});
}

Value NormalizeIndex(const Op& op) {
  const Value index = Cast(op.Input("Index"), DType::kInt64);
  if (!op.Bool("from_end")) return index;
  return Where(index < 0, index + Squeeze(SizeOf(op.Input("X"), op.Axis()), {0}), index);
}

Value FirstOccurrence(const Op& op) {
  const Value x = op.Input("X"), places = Places(SizeOf(x, 0));
  const Value twins = Where(Equal(Unsqueeze(x, {1}), x), places, SizeOf(x, 0));
  return Emit("ReduceMin", {twins, Ints{1}}, {{"keepdims", NodeAttr::Int(0)}});
}

// True at each label's place along `axis`, among `rank` axes in all.
Value Hot(const Value& labels, const Value& classes, int axis, int rank) {
  return Equal(Unsqueeze(Cast(labels, DType::kInt64), {axis}),
               Unsqueeze(Places(classes), Count(1, rank - axis)));
}

Value LabelMask(const Op& op) {
  const int axis = ClassAxis(op);
  const Value labels = Cast(op.Input("Label"), DType::kInt64);
  const Value ignored = op.graph().Constant(Tensor::Of(op.Int("ignore_index"), DType::kInt64));
  return Hot(Where(Equal(labels, ignored), -1, labels), SizeOf(op.Input("Logits"), axis), axis,
             op.shape("Logits").rank());
}

Value OneHot(const Op& op) {
  const int rank = op.shape("Index").rank();
  return Hot(op.Input("Index"), op.Sizes("depth")[0], rank, rank + 1);
}

Value Concat(const Op& op) {
  const Values& parts = op.Inputs("X");
  return Emit("Concat", {parts.begin(), parts.end()}, Along(op.Axis()));
}

constexpr Rule::Narrow kKeep = Rule::kKeep;

const Rules kRules = {
    Renamed("arange", "Range"),
    {"broadcast_like",
     [](const Op& op) { return Expand(op.Input("X"), SizesOf(op.Input("Like"))); }, kKeep},
    {"broadcast_to", [](const Op& op) { return Expand(op.Input("X"), op.Sizes("shape")); }, kKeep},
    {"concat", Concat, kKeep},
    {"constant", [](const Op& op) { return op.graph().Constant(op.TensorAttr("value")); }},
    {"first_occurrence", FirstOccurrence},
    {"flatnonzero", FlatNonzero, kKeep},
    {"flatten", Flatten, kKeep},
    {"gather", [](const Op& op) { return Gather(op.Input("X"), op.Input("Index"), op.Axis()); },
     kKeep},
    {"label_mask", LabelMask},
    {"normalize_index", NormalizeIndex},
    {"one_hot", OneHot},
    {"pad", Pad},
    {"reshape", [](const Op& op) { return Reshape(op.Input("X"), op.Sizes("shape")); }, kKeep},
    {"roll", Roll, kKeep},
    {"scatter", [](const Op& op) { return Scatter(op, false, false); }},
    {"scatter_add", [](const Op& op) { return Scatter(op, true, false); }},
    {"scatter_clipped", [](const Op& op) { return Scatter(op, op.Bool("accumulate"), true); }},
    {"shape_of", [](const Op& op) { return Joined(op.graph(), SizesOf(op.Input("X"))); }, kKeep},
    {"size_of", [](const Op& op) { return Squeeze(SizeOf(op.Input("X"), op.Axis()), {0}); }, kKeep},
    {"slice", Slice, kKeep},
    {"split", Split, kKeep},
    {"squeeze", SqueezeOnes, kKeep},
    {"tile", Tile, kKeep},
    {"transpose", Permute, kKeep},
    {"unslice", Unslice},
    {"unsqueeze", [](const Op& op) { return Unsqueeze(op.Input("X"), op.Ints("axis")); }, kKeep},
};

}  // namespace
}  // namespace opgrad::onnx::exporting
