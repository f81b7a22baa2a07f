#include <algorithm>
#include <span>
#include <utility>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/shape/window.h"

namespace opgrad {
namespace {

bool IsConstant(const OpInfo& op) { return op.String("mode") == "constant"; }

Shape PaddedShape(const OpInfo& op) {
  Shape shape = op.shape("X");
  const Shape before = op.ShapeAttr("before"), after = op.ShapeAttr("after");
  OPGRAD_REQUIRE(before.rank() == shape.rank() && after.rank() == shape.rank(), op.Describe("X"),
                 ", `before` is ", before, " and `after` is ", after,
                 "; both need an entry for each axis.");
  if (IsConstant(op)) Tensor::Of(op.Float("value"), op.dtype());  // Refuses one that does not fit.
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t added = AddSizes(before[axis], after[axis]);
    OPGRAD_REQUIRE(IsConstant(op) || shape[axis] != 0 || added <= 0, op.Describe("X"), "; axis ",
                   axis, " is empty, so it can only be padded with a constant.");
    shape[axis] = AddSizes(shape[axis], added);
  }
  return shape;
}

// An axis that is padded, or may turn out to be.
struct Margins {
  int axis;
  Size before, size, after;
};

std::vector<Margins> PaddedAxes(const OpContext& op) {
  const Sizes before = op.SizesAttr("before"), after = op.SizesAttr("after");
  const auto is_zero = [](const Size& size) { return size.known() && size.value() == 0; };
  std::vector<Margins> axes;
  for (int axis = 0; axis < before.size(); ++axis) {
    if (is_zero(before[axis]) && is_zero(after[axis])) continue;
    axes.push_back({axis, before[axis], op.Input("X").size(axis), after[axis]});
  }
  return axes;
}

// For places along a padded axis, counted from X's first, the places in X that they repeat.
Var Sources(const OpContext& op, const Margins& margins, const Var& places) {
  const Var last = Operand(margins.size - 1).In(op.program(), DType::kInt64);
  if (op.String("mode") == "edge") return Clip(places, 0, last);
  const Var period = Maximum(2 * last, 1), phase = Remainder(places, period);
  return Minimum(phase, period - phase);
}

Var PadAxis(const OpContext& op, const Var& x, const Margins& margins) {
  if (!IsConstant(op)) {
    const Var places = Arange(op.program(), -margins.before, margins.size + margins.after);
    return Gather(x, Sources(op, margins, places), margins.axis);
  }
  const auto margin = [&](const Size& width) {
    Sizes shape = x.sizes();
    shape[margins.axis] = width;
    return FillConstant(op.program(), shape, op.Float("value"), x.dtype());
  };
  return Concat({margin(margins.before), x, margin(margins.after)}, margins.axis);
}

Call BindConstant(const KernelContext& k) {
  const Shape before = k.ShapeAttr("before");
  Window inside(k.shape("Out"));
  for (int axis = 0; axis < before.rank(); ++axis) {
    inside = inside.Narrow(axis, before[axis], k.shape("X")[axis]);
  }
  return BindEmbedding(k, inside, k.Float("value"));
}

// Writes the result a row at a time, where a row is the last padded axis and all after it.
template <typename T>
class RepeatingKernel {
 public:
  explicit RepeatingKernel(const KernelContext& k) : x_(k.Input<T>("X")), out_(k.Output<T>("Out")) {
    const Shape &shape = k.shape("X"), &padded = k.shape("Out"), before = k.ShapeAttr("before");
    const Strides strides = PackedStrides(shape);
    int last = shape.rank() - 1;
    while (last > 0 && shape[last] == padded[last]) --last;
    const auto source = [&](int axis, int64_t place) {
      const int64_t end = shape[axis] - 1, period = std::max<int64_t>(2 * end, 1);
      const int64_t from_first = place - before[axis], phase = std::abs(from_first) % period;
      return strides[axis] * (k.String("mode") == "edge" ? std::clamp<int64_t>(from_first, 0, end)
                                                         : std::min(phase, period - phase));
    };
    int first = 0;
    while (first < last && shape[first] == padded[first]) ++first;
    for (int axis = first; axis < last; ++axis) {
      for (int64_t offset : std::exchange(rows_, {})) {
        for (int64_t i = 0; i < padded[axis]; ++i) rows_.push_back(offset + source(axis, i));
      }
    }
    block_ = shape[first] * strides[first];
    inner_ = strides[last];
    left_ = before[last] * inner_, middle_ = shape[last] * inner_, width_ = padded[last] * inner_;
    for (int64_t i = 0; i < padded[last]; ++i) {
      if (i >= before[last] && i < before[last] + shape[last]) continue;
      margins_.push_back({source(last, i), i * inner_});
    }
  }

  void operator()() const {
    ParallelFor(out_.size() / width_, kCheapGrain / width_,
                [&](int64_t begin, int64_t end) { WriteRows(begin, end); });
  }

 private:
  struct Repeat {
    int64_t from, to;
  };

  void WriteRows(int64_t begin, int64_t end) const {
    const std::span<const int64_t> rows = rows_;
    const std::span<const Repeat> margins = margins_;
    const int64_t inner = inner_, left = left_, middle = middle_, width = width_;
    const T* block = &x_[begin / std::ssize(rows) * block_];
    size_t row = begin % rows.size();
    for (T *to = &out_[begin * width], *stop = out_.data() + end * width; to < stop; to += width) {
      const T* const from = block + rows[row];
      std::copy_n(from, middle, to + left);
      if (inner == 1) {
        for (const Repeat each : margins) to[each.to] = from[each.from];
      } else {
        for (const Repeat each : margins) std::copy_n(from + each.from, inner, to + each.to);
      }
      if (++row == rows.size()) row = 0, block += block_;
    }
  }

  Buffer<const T> x_;
  Buffer<T> out_;
  int64_t block_;                    // X's step along the axes before the first padded one.
  std::vector<int64_t> rows_ = {0};  // Where each row of a block of the result lies in X's.
  int64_t inner_, left_, middle_, width_;
  std::vector<Repeat> margins_;
};

// What fell on the margins is added to the places that they repeat.
Var FoldMargins(const OpContext& op, const Margins& margins, const Var& dy, const Var& inside) {
  const Var places = Concat({Arange(op.program(), -margins.before, 0),
                             Arange(op.program(), margins.size, margins.size + margins.after)});
  return ScatterAdd(inside, Sources(op, margins, places),
                    Gather(dy, places + margins.before, margins.axis), margins.axis);
}

Var PadGradient(const GradContext& op) {
  Var dy = op.Grad("Out");
  for (const Margins& margins : PaddedAxes(op)) {
    const Var inside = Slice(dy, {margins.axis}, {margins.before}, {margins.before + margins.size});
    dy = IsConstant(op) ? inside : FoldMargins(op, margins, dy, inside);
  }
  return Reshape(dy, op.Input("X").sizes());
}

}  // namespace

OPGRAD_REGISTER_OP(pad)
    .Doc(
        "X with more places at both ends of each axis. They hold `value`; or in mode \"edge\" the "
        "nearest element; or in mode \"reflect\" X's mirror image about that element, repeated as "
        "often as needed.")
    .Input("X")
    .Output("Out")
    .SizesAttr("before", "Before", "For each axis, how many places go before X.")
    .SizesAttr("after", "After", "For each axis, how many places go after X.")
    .Attr("mode", "constant", "What the new places hold.")
    .OneOf({"constant", "reflect", "edge"})
    .Attr("value", 0.0, "For mode \"constant\". It must fit the dtype.")
    .Accepts(kAnyDType)
    .Shape(&PaddedShape)
    .Body([](const OpContext& op, Var x) {
      for (const Margins& margins : PaddedAxes(op)) x = PadAxis(op, x, margins);
      return x;
    })
    .FastKernel<kAnyDType>([]<typename T>(const KernelContext& k) {
      return IsConstant(k) || k.shape("X").rank() == 0 ? BindConstant(k) : RepeatingKernel<T>(k);
    })
    .Gradient(&PadGradient)
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {0.0, 1.0, 2.0, 0.0, 0.0}}},
             {{"before", {1}}, {"after", {2}}})
    .Example({{"X", {1.0, 2.0, 3.0}}}, {{"Out", {2.0, 1.0, 2.0, 3.0, 2.0, 1.0}}},
             {{"before", {1}}, {"after", {2}}, {"mode", "reflect"}})
    .Sample({{"X", Draw({2, 3, 4})}}, {{"before", {1, 0, 2}}, {"after", {0, 3, 1}}, {"value", 1.0}})
    .Sample({{"X", Draw({3, 4})}}, {{"before", {2, 1}}, {"after", {1, 3}}, {"mode", "reflect"}})
    .Sample({{"X", Draw({1, 3})}}, {{"before", {2, 7}}, {"after", {1, 4}}, {"mode", "reflect"}})
    .Sample({{"X", Draw({2, 3})}}, {{"before", {2, 0}}, {"after", {1, 4}}, {"mode", "edge"}})
    .Sample({{"X", Draw({2, 3, 4, 2})}},
            {{"before", {0, 1, 2, 0}}, {"after", {0, 2, 0, 0}}, {"mode", "reflect"}})
    .Invalid({{"X", Draw({2})}}, {{"before", {-1}}, {"after", {0}}}, "negative size")
    .Invalid({{"X", Draw({2, 2})}}, {{"before", {1}}, {"after", {1}}}, "each axis")
    .Invalid({{"X", Draw({0})}}, {{"before", {1}}, {"after", {1}}, {"mode", "edge"}}, "is empty");

}  // namespace opgrad
