#include <algorithm>

#include "opgrad/framework/core/row_copy.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/shape/shape.h"
#include "opgrad/operators/shape/window.h"

namespace opgrad {
namespace {

constexpr int64_t kMostParts = 1 << 20;

// Each part is a matrix of bytes, with a row for each place on the axes before the one that is
// joined. Threads share out the result, so that many small parts keep all busy.
class ConcatKernel {
 public:
  explicit ConcatKernel(const KernelContext& k)
      : rows_(LinesAlongAxis(k).outer),
        threads_(PartCount(k.shape("Out").count(), kCheapGrain)),
        out_(k.Output<std::byte>("Out")) {
    for (int i = 0; i < k.Count("X"); ++i) {
      parts_.push_back(k.Input<std::byte>("X", i));
      edges_.push_back(edges_.back() + parts_.back().size() / rows_);
      if (rows_ % k.PartsOf("X", i) == 0) threads_ = std::max(threads_, k.PartsOf("X", i));
    }
    k.NoteParts(threads_);
  }

  void operator()() const {
    const bool by_row = rows_ % threads_ == 0 || rows_ > 8 * threads_;
    ParallelParts(threads_, [&](int thread) {
      const int64_t count = by_row ? rows_ : width();
      const int64_t begin = PartBegin(count, threads_, thread);
      const int64_t end = PartBegin(count, threads_, thread + 1);
      by_row ? Cover(begin, end, 0, width()) : Cover(0, rows_, begin, end);
    });
  }

 private:
  int64_t width() const { return edges_.back(); }

  // Narrow parts share cache lines of the result, so all of them visit a band while it is cached.
  void Cover(int64_t top, int64_t bottom, int64_t left, int64_t right) const {
    constexpr int64_t kBandBytes = 16384;
    const int64_t band = std::max<int64_t>(kBandBytes / width(), 8);
    for (int64_t row = top; row < bottom; row += band) {
      for (size_t part = 0; part < parts_.size(); ++part) {
        const int64_t edge = edges_[part], part_width = edges_[part + 1] - edge;
        const int64_t first = std::max(edge, left), end = std::min(edge + part_width, right);
        if (first >= end) continue;
        CopyRows(&parts_[part][row * part_width + first - edge], part_width,
                 &out_[row * width() + first], width(), std::min(band, bottom - row), end - first);
      }
    }
  }

  int64_t rows_;
  int threads_;
  Buffer<std::byte> out_;
  std::vector<Buffer<const std::byte>> parts_;
  std::vector<int64_t> edges_ = {0};
};

// The shape that the variables of X share, with every size that any of them knows. Their sizes
// along `joined`, if that is an axis, add up.
Shape JoinedShape(const OpInfo& op, int joined) {
  Shape shape = op.shape("X");
  for (int i = 1; i < op.Count("X"); ++i) {
    const Shape& next = op.shape("X", i);
    bool fits = next.rank() == shape.rank();
    for (int axis = 0; fits && axis < shape.rank(); ++axis) {
      fits = axis == joined || Compatible(shape[axis], next[axis]);
      shape[axis] =
          axis == joined ? AddSizes(shape[axis], next[axis]) : std::max(shape[axis], next[axis]);
    }
    OPGRAD_REQUIRE(fits, op.Describe("X"), " and ", op.Describe("X", i),
                   "; all parts must have the same sizes",
                   joined < 0 ? "." : StrCat(", except along axis ", joined, "."));
  }
  return shape;
}

std::vector<int64_t> PartSizes(const OpInfo& op, int axis) {
  OPGRAD_REQUIRE(op.Given("parts") != op.Given("sizes"), "give either `parts` or `sizes`.");
  const int64_t whole = op.shape("X")[axis];
  std::vector<int64_t> sizes;
  if (op.Given("parts")) {
    const int64_t parts = op.Int("parts");
    OPGRAD_REQUIRE(whole == kUnknown || whole % parts == 0, op.Describe("X"), "; axis ", axis,
                   " does not divide into ", parts, " equal parts. Give their `sizes`.");
    sizes.assign(parts, whole == kUnknown ? kUnknown : whole / parts);
    return sizes;
  }
  int64_t total = 0;
  for (const std::optional<int64_t>& size : op.PartialInts("sizes")) {
    OPGRAD_REQUIRE(size.value_or(0) >= 0, "`sizes` holds the negative size ", *size, ".");
    total = AddSizes(total, sizes.emplace_back(size.value_or(kUnknown)));
  }
  OPGRAD_REQUIRE(Compatible(total, whole), op.Describe("X"), " and `sizes` is ", sizes,
                 "; they must add up to the size of axis ", axis, ".");
  return sizes;
}

std::vector<Window> PartWindows(const OpInfo& op) {
  const int axis = AxisOf(op);
  std::vector<Window> windows;
  int64_t first = 0;
  for (int64_t size : PartSizes(op, axis)) {
    windows.push_back(Window(op.shape("X")).Narrow(axis, first, size));
    first += size;
  }
  return windows;
}

Call BindSplit(const KernelContext& k) {
  const std::vector<Window> windows = PartWindows(k);
  std::vector<Call> copies;
  for (int i = 0; i < k.Count("Out"); ++i) {
    if (!k.Wanted("Out", i)) continue;
    copies.emplace_back(WindowKernel(k, i).Copy(windows[i], Window(windows[i].shape)));
  }
  return [copies] {
    for (const Call& copy : copies) copy();
  };
}

}  // namespace

OPGRAD_REGISTER_OP(concat)
    .Doc("The tensors of X, one after another along an axis. Their other sizes must be equal.")
    .Input("X", kDuplicable)
    .Output("Out")
    .Attr("axis", 0, "The axis along which they are joined.")
    .Shape([](const OpInfo& op) { return JoinedShape(op, AxisOf(op)); })
    .Kernel<kAnyDType>([](const KernelContext& k) -> Call { return ConcatKernel(k); })
    .Gradient([](const GradContext& op, Var dy) {
      Sizes sizes;
      for (const Var& x : op.Inputs("X")) sizes.push_back(x.size(op.Int("axis")));
      return SplitSizes(dy, sizes, op.Int("axis"));
    })
    .Example({{"X", {1.0, 2.0}}, {"X", {3.0}}}, {{"Out", {1.0, 2.0, 3.0}}})
    .Sample({{"X", Draw({2, 3, 4})}, {"X", Draw({2, 0, 4})}, {"X", Draw({2, 1, 4})}},
            {{"axis", -2}})
    .Invalid({{"X", Draw({2, 3})}, {"X", Draw({2, 4})}}, {}, "except along axis 0");

OPGRAD_REGISTER_OP(split)
    .Doc("X, cut along an axis into `parts` equal parts, or into parts of the given `sizes`.")
    .Input("X")
    .Output("Out", kDuplicable)
    .OptionalAttr("parts", AttrType::kInt, "It must divide the axis.")
    .Range(1, kMostParts)
    .SizesAttr("sizes", "Sizes", "As in PyTorch, sizes rather than the places to cut at.", false)
    .Attr("axis", 0, "The axis that is cut.")
    .Shape([](const OpInfo& op) {
      const int axis = AxisOf(op);
      std::vector<Shape> shapes;
      for (int64_t size : PartSizes(op, axis)) shapes.emplace_back(op.shape("X"))[axis] = size;
      return shapes;
    })
    .Kernel<kAnyDType>(&BindSplit)
    .Windows(PartWindows)
    .Gradient([](const GradContext& op) { return Concat(op.Grads("Out"), op.Int("axis")); })
    .Example({{"X", {1.0, 2.0, 3.0, 4.0}}}, {{"Out", {1.0, 2.0}}, {"Out", {3.0, 4.0}}},
             {{"parts", 2}})
    .Sample({{"X", Draw({2, 5, 3})}}, {{"sizes", {1, 0, 4}}, {"axis", -2}})
    .Invalid({{"X", Draw({5})}}, {{"parts", 2}}, "does not divide")
    .Invalid({{"X", Draw({5})}}, {{"sizes", {2, 2}}}, "must add up")
    .Invalid({{"X", Draw({5})}}, {}, "either");

OPGRAD_REGISTER_OP(stack)
    .Doc("The tensors of X, which have one shape, one after another along a new axis.")
    .Input("X", kDuplicable)
    .Output("Out")
    .Attr("axis", 0, "Where the new axis stands in the result.")
    .Accepts(kAnyDType)
    .Body([](const OpContext& op) {
      const int axis = NormalizeAxis(op.Int("axis"), JoinedShape(op, -1).rank() + 1);
      Vars parts = op.Inputs("X");
      for (Var& part : parts) part = Unsqueeze(part, axis);
      return Concat(parts, axis);
    })
    .Example({{"X", {1.0, 2.0}}, {"X", {3.0, 4.0}}}, {{"Out", {{1.0, 2.0}, {3.0, 4.0}}}})
    .Sample({{"X", Draw({2, 3})}, {"X", Draw({2, 3})}, {"X", Draw({2, 3})}}, {{"axis", -1}})
    .Invalid({{"X", Draw({2})}, {"X", Draw({3})}}, {}, "the same sizes");

OPGRAD_REGISTER_OP(unstack)
    .Doc("The slices of X along an axis, each without that axis.")
    .Input("X")
    .Output("Out", kDuplicable)
    .Attr("axis", 0, "Its size is the number of results, so it cannot be -1.")
    .Accepts(kAnyDType)
    .Body([](const OpContext& op, Var x) {
      const int64_t axis = op.Int("axis"), count = x.shape()[axis];
      OPGRAD_REQUIRE(count != kUnknown, op.Describe("X"), ", so the number of results would ",
                     "depend on the feed. Declare the size of axis ", axis, ".");
      Vars parts = count == 0 ? Vars() : Split(x, count, axis);
      for (Var& part : parts) part = Squeeze(part, axis);
      return parts;
    })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {1.0, 2.0}}, {"Out", {3.0, 4.0}}})
    .Sample({{"X", Draw({2, 3, 4})}}, {{"axis", -2}})
    .Invalid({{"X", Draw({2})}}, {{"axis", 1}}, "out of range");

}  // namespace opgrad
