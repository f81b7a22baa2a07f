#include "opgrad/tools/onnx/import/sizes.h"

#include <algorithm>

#include "opgrad/operators/shape/indexing.h"
#include "opgrad/tools/onnx/import/elements.h"

namespace opgrad::onnx {

bool AreSame(const Size& a, const Size& b) {
  if (a.known() || b.known()) return a.known() && Is(b, a.value());
  return a.var().id() == b.var().id();
}

Size Larger(const Size& a, const Size& b) {
  return a.known() && b.known() ? Size(std::max(a.value(), b.value())) : Size(Maximum(a, b));
}

Size Product(const Sizes& sizes) {
  Size product = 1;
  for (const Size& size : sizes) product = product * size;
  return product;
}

Sizes SizesOf(const Var& x, int first, int last) {
  Sizes sizes;
  for (int axis = first; axis < std::min(last, x.rank()); ++axis) sizes.push_back(x.size(axis));
  return sizes;
}

Sizes Joined(std::initializer_list<Sizes> parts) {
  Sizes all;
  for (const Sizes& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Integers AxisRange(int first, int last) {
  Integers axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

Var Places(const Call& n, const Size& count) { return Arange(n.program(), 0, count); }

Var AlignAt(const Var& x, int axis, int rank) {
  return x.rank() >= rank - axis ? x : Unsqueeze(x, AxisRange(x.rank(), rank - axis));
}

Var Narrow(const Var& x, int64_t axis, const Size& start, const Size& stop) {
  return Slice(x, {axis}, {start}, {stop});
}

Var PadOrCrop(const Var& x, const Sizes& before, const Sizes& after, double value) {
  Sizes added_before, added_after;
  bool pads = false;
  for (size_t axis = 0; axis < before.size(); ++axis) {
    added_before.push_back(Larger(before[axis], 0));
    added_after.push_back(Larger(after[axis], 0));
    pads |= !Is(added_before.back(), 0) || !Is(added_after.back(), 0);
  }
  Var y = pads ? Pad(x, added_before, added_after, "constant", value) : x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size start = Larger(-before[axis], 0), cut = Larger(-after[axis], 0);
    if (!Is(start, 0) || !Is(cut, 0)) y = Narrow(y, axis, start, Larger(y.size(axis) - cut, 0));
  }
  return y;
}

Var PadAxis(const Var& x, int64_t axis, const Size& before, const Size& after, double value) {
  Sizes befores(x.rank(), 0), afters(x.rank(), 0);
  befores[NormalizeAxis(axis, x.rank())] = before;
  afters[NormalizeAxis(axis, x.rank())] = after;
  return PadOrCrop(x, befores, afters, value);
}

Var MoveAxis(const Var& x, int64_t from, int64_t to) {
  const int source = NormalizeAxis(from, x.rank()), target = NormalizeAxis(to, x.rank());
  if (source == target) return x;
  Integers axes = AxisRange(0, x.rank());
  axes.erase(axes.begin() + source);
  axes.insert(axes.begin() + target, source);
  return Transpose(x, axes);
}

Var Repeated(const Var& x, int axis, const Size& size) {
  if (AreSame(x.size(axis), size)) return x;
  const Sizes before = SizesOf(x, 0, axis), after = SizesOf(x, axis + 1);
  const Sizes spread = Joined({before, {x.size(axis), size / x.size(axis)}, after});
  return Reshape(BroadcastTo(Unsqueeze(x, axis + 1), spread), Joined({before, {size}, after}));
}

Var ReversedWithin(const Var& x, const Var& lengths, int64_t time) {
  RequireRank(x, 2);
  const Var step = PlacesAlong(x, time);
  const Var length = AlignAt(As(lengths, DType::kInt64), time == 0 ? 1 : 0, x.rank());
  return TakeAlongAxis(x, Where(step < length, length - 1 - step, step), time);
}

void RequireRank(const Var& x, int least, int most) {
  OPGRAD_REQUIRE(x.rank() >= least && x.rank() <= most, Quoted(x.name()), " is ", x.shape(),
                 "; it needs ",
                 least == most      ? StrCat(least)
                 : most == kMaxRank ? StrCat("at least ", least)
                                    : StrCat(least, " to ", most),
                 " axes.");
}

}  // namespace opgrad::onnx
