// Nodes that read or write at indices.

#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/indexing.h"
#include "opgrad/tools/onnx/import/elements.h"
#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

// The places in x's leading axes, flattened, of one index for each of those axes.
Var FlatIndex(const Var& x, const Vars& indices) {
  Var flat;
  for (int axis = 0; axis < indices.size(); ++axis) {
    const Var place = Apply("normalize_index", {x, indices[axis]}, {{"axis", axis}});
    flat = flat ? flat * x.size(axis) + place : place;
  }
  return flat;
}

// Unlike in take_along_axis, the index may be shorter than x on the other axes.
Var ElementIndex(const Call& n) {
  RequireRank(n[1], n[0].rank(), n[0].rank());
  const int indexed = NormalizeAxis(n.Int("axis", 0), n[0].rank());
  Vars indices;
  for (int axis = 0; axis < n[0].rank(); ++axis) {
    indices.push_back(axis == indexed ? n[1] : PlacesAlong(n[1], axis));
  }
  return FlatIndex(n[0], indices);
}

struct Rows {
  Var table, index;
};

// The first input, with the axes that the second's tuples address as one.
Rows AddressedRows(const Call& n, int64_t batch_axes) {
  const Var x = n[0], tuples = n[1];
  const int64_t length = n.Require(tuples.size(-1), "the length of its index tuples");
  OPGRAD_REQUIRE(batch_axes >= 0 && batch_axes < tuples.rank() && length >= 1 &&
                     length <= x.rank() - batch_axes,
                 "indices of ", tuples.shape(), " with ", batch_axes, " batch axes cannot address ",
                 x.shape(), ".");
  Vars indices;
  for (int axis = 0; axis < batch_axes; ++axis) {
    indices.push_back(AlignAt(Places(n, tuples.size(axis)), axis, tuples.rank() - 1));
  }
  for (int64_t i = 0; i < length; ++i) indices.push_back(Gather(tuples, i, -1));
  return {Flatten(x, 0, batch_axes + length - 1), FlatIndex(x, indices)};
}

// Updates of single cells of a flattened table.
struct Cells {
  Cells(const Rows& rows, const Var& updates) : table(Flatten(rows.table)) {
    const Size width = Product(SizesOf(rows.table, 1));
    index = Flatten(Unsqueeze(rows.index, -1) * width + Arange(table.program(), 0, width));
    values = Reshape(updates, index.sizes());
  }

  void SortBy(const Var& keys, bool descending = false) {
    const Var order = TopK(keys, keys.size(0), 0, descending).indices;
    index = Gather(index, order);
    values = Gather(values, order);
  }

  Var table, index, values;
};

// Of repeated indices the last wins, so the updates are sorted to end with the best.
Var ScatterExtreme(Cells cells, bool largest) {
  // A NaN must win either way, and sorts as the largest.
  const bool negated = !largest && IsFloat(cells.values.dtype());
  cells.SortBy(negated ? -cells.values : cells.values, !largest && !negated);
  const Var best = Scatter(cells.table, cells.index, cells.values);
  return largest ? Maximum(cells.table, best) : Minimum(cells.table, best);
}

// With a cell's updates side by side, each pass doubles how many of them a product covers.
Var ScatterProduct(const Call& n, Cells cells) {
  cells.SortBy(cells.index);
  const int64_t count = n.Require(cells.index.size(0), "the number of its updates");
  for (int64_t reach = 1; reach < count; reach += std::min(reach, count - reach)) {
    const auto earlier = [&](const Var& x) { return PadAxis(x, 0, reach, -reach); };
    const Var same_cell = Equal(earlier(cells.index + 1), cells.index + 1);
    cells.values = cells.values * Where(same_cell, earlier(cells.values), 1);
  }
  return cells.table * Scatter(OnesLike(cells.table), cells.index, cells.values);
}

Var ScatterRows(const Call& n, const Rows& rows) {
  const auto& [table, index] = rows;
  const std::string_view how = n.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  Var result;
  if (how == "none") {
    result = Scatter(table, index, n[2]);
  } else if (how == "max" || how == "min") {
    result = ScatterExtreme({rows, n[2]}, how == "max");
  } else if (how == "mul") {
    result = ScatterProduct(n, {rows, n[2]});
  } else if (how == "add") {
    result = ScatterAdd(table, index, n[2]);
  } else {
    // The sums need more room than the means.
    const DType wide = IsFloat(table.dtype()) ? DType::kFloat64 : DType::kInt64;
    const Var start = As(table, wide), updates = As(n[2], wide);
    const Var sum = ScatterAdd(start, index, updates);
    const Var count = ScatterAdd(OnesLike(start), index, OnesLike(updates));
    result = As(IsFloat(wide) ? sum / count : FloorDivide(sum, count), table.dtype());
  }
  return Reshape(result, n[0].sizes());
}

Var ScatterElements(Call& n) { return ScatterRows(n, {Flatten(n[0]), ElementIndex(n)}); }

Var GatherRows(Call& n) {
  const Rows rows = AddressedRows(n, n.Int("batch_dims", 0));
  return Gather(rows.table, rows.index);
}

Var TensorScatter(Call& n) {
  const int axis = NormalizeAxis(n.Int("axis", -2), n[0].rank());
  OPGRAD_REQUIRE(axis > 0, "its axis must not be the batch axis.");
  const Var cache = MoveAxis(n[0], axis, 1), update = MoveAxis(n[1], axis, 1);
  Var places = Places(n, update.size(1));
  if (n.Has(2)) places = Unsqueeze(n[2], 1) + places;
  if (n.Choice("mode", {"linear", "circular"}) == "circular")
    places = Remainder(places, cache.size(1));
  const Var index = FlatIndex(cache, {Unsqueeze(Places(n, cache.size(0)), 1), places});
  return MoveAxis(Reshape(Scatter(Flatten(cache, 0, 1), index, update), cache.sizes()), 1, axis);
}

Var Compress(Call& n) {
  RequireRank(n[1], 1, 1);
  const Var places = Squeeze(Nonzero(n[1]), 1);
  return n.Given("axis") ? Gather(n[0], places, n.Int("axis")) : Gather(Flatten(n[0]), places);
}

Values OneHotOf(Call& n) {
  const Size depth = n.SizeIn(As(n[1], DType::kInt64));
  const Var index = Unsqueeze(As(n[0], DType::kInt64), -1);
  const Var hot = Equal(Where(index < 0, index + depth, index), Places(n, depth));
  return {{Where(MoveAxis(hot, -1, n.Int("axis", -1)), Gather(n[2], 1), Gather(n[2], 0)),
           n.ElementAt(2)}};
}

Var ReverseSequence(Call& n) {
  const int64_t time = n.Int("time_axis", 0);
  OPGRAD_REQUIRE((time == 0 || time == 1) && n.Int("batch_axis", 1) == 1 - time,
                 "its time_axis and batch_axis must be 0 and 1, in either order.");
  return ReversedWithin(n[0], n[1], time);
}

Values TopKOf(Call& n) {
  const Size k = n.opset() < 10 ? n.Int("k") : n.SizeIn(n[1]);
  const TopKResult top = TopK(n[0], k, n.Int("axis", -1), n.Bool("largest", true));
  return {top.values, Index(top.indices)};
}

// A stable sort by each column, from the last to the first, orders the rows.
Var SortedOrder(const Call& n, const Var& rows) {
  const int64_t columns = n.Require(rows.size(1), "the size of its slices");
  n.Unroll(columns);
  Var order = Places(n, rows.size(0));
  for (int64_t column = columns - 1; column >= 0; --column) {
    const Var keys = Gather(Gather(rows, column, 1), order);
    order = Gather(order, TopK(keys, rows.size(0), 0, false).indices);
  }
  return order;
}

Values Unique(Call& n) {
  const int64_t axis = n.Int("axis", 0);
  const Var x = n.Given("axis") ? n[0] : Flatten(n[0]), front = MoveAxis(x, axis, 0);
  const Var rows = Reshape(front, {front.size(0), Product(SizesOf(front, 1))});
  const Var order = SortedOrder(n, rows), sorted = Gather(rows, order);
  const Var before = Roll(sorted, {1}, 0);
  const Var differs =
      LogicalAnd(NotEqual(sorted, before), LogicalOr(Equal(sorted, sorted), Equal(before, before)));
  const Var starts = LogicalOr(Any(differs, 1), Equal(Places(n, rows.size(0)), 0));
  Var firsts = MaskedSelect(order, starts), inverse = Scatter(order, order, CumSum(starts, 0) - 1);
  if (!n.Bool("sorted", true)) {
    const TopKResult arrival = TopK(firsts, firsts.size(0), 0, false);
    firsts = arrival.values;
    inverse = Gather(Scatter(firsts, arrival.indices, Places(n, firsts.size(0))), inverse);
  }
  return {Gather(x, firsts, axis), Index(firsts), Index(inverse),
          Index(ScatterAdd(ZerosLike(firsts), inverse, OnesLike(inverse)))};
}

const Converters kIndexing = {
    {"Compress", 2, "axis", Compress},
    {"Gather", 2, "axis", [](Call& n) { return Gather(n[0], n[1], n.Int("axis", 0)); }},
    {"GatherElements", 2, "axis", [](Call& n) { return Gather(Flatten(n[0]), ElementIndex(n)); }},
    {"GatherND", 2, "batch_dims", GatherRows},
    {"NonZero", 1, "", [](Call& n) { return Values{Index(Transpose(Nonzero(n[0])))}; }},
    {"OneHot", 3, "axis", OneHotOf},
    {"ReverseSequence", 2, "batch_axis time_axis", ReverseSequence},
    {"Scatter", 3, "axis", ScatterElements},
    {"ScatterElements", 3, "axis reduction", ScatterElements},
    {"ScatterND", 3, "reduction", [](Call& n) { return ScatterRows(n, AddressedRows(n, 0)); }},
    {"TensorScatter", 3, "axis mode", TensorScatter},
    {"TopK", 2, "axis k largest sorted", TopKOf},
    {"Unique", 1, "axis sorted", Unique},
};

}  // namespace
}  // namespace opgrad::onnx
