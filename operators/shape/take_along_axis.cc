#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/shape/indexing.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Shape ShapeAlongAxis(const OpInfo& op) {
  Shape x = op.shape("X");
  x[IndexedAxis(op)] = 1;
  const Shape& index = op.shape("Index");
  OPGRAD_REQUIRE(x.rank() == index.rank() && CanBroadcast(x, index), op.Describe("X"), " and ",
                 op.Describe("Index"), "; they must have one rank, and their axes other than ",
                 op.Int("axis"), " must broadcast.");
  return Broadcast(x, index);
}

// For each element of the result, its place in the flattened X.
Var FlatPlaces(const OpContext& op) {
  const Var x = op.Input("X");
  const int indexed = AxisOf(op);
  Var flat;
  Size stride = 1;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const Var term = (axis == indexed ? NormalizedIndex(op) : PlacesAlong(x, axis)) * stride;
    flat = flat ? flat + term : term;
    stride = stride * x.size(axis);
  }
  return flat;
}

// Pairs each element of the result with its element of X.
class Pairing {
 public:
  // If X's side is written, threads share out an axis along which it moves, so that no two of them
  // meet there.
  Pairing(const OpInfo& op, bool writes_x)
      : size_(op.shape("X")[op.Int("axis")]), step_(PackedStrides(op.shape("X"))[op.Int("axis")]) {
    const Shape shape = ShapeAlongAxis(op);
    Strides x = BroadcastStrides(op.shape("X"), shape);
    x[op.Int("axis")] = 0;
    int shared = 0, parts = 1;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (writes_x && x[axis] == 0) continue;
      // Threads that cut short rows would fight over cache lines.
      constexpr int64_t kShortestShare = 64;
      const int64_t most =
          std::min(shape.Slice(axis, shape.rank()).count() / kShortestShare, shape[axis]);
      const auto count = std::min<int64_t>(PartCount(shape.count(), kCheapGrain / 2), most);
      if (count > parts) shared = axis, parts = static_cast<int>(count);
    }
    const std::array strides = {x, BroadcastStrides(op.shape("Index"), shape),
                                PackedStrides(shape)};
    for (int part = 0; part < parts; ++part) {
      const int64_t begin = PartBegin(shape[shared], parts, part);
      Shape own = shape;
      own[shared] = PartBegin(shape[shared], parts, part + 1) - begin;
      shares_.push_back(
          {{own, strides},
           {begin * x[shared], begin * strides[1][shared], begin * strides[2][shared]}});
    }
  }

  // Calls visit(offset in X, offset in the result), which it copies.
  template <typename Index, typename Visitor>
  void ForEach(const Index* index, Visitor visit) const {
    ParallelParts(static_cast<int>(shares_.size()),
                  [&](int part) { VisitShare(shares_[part], size_, step_, index, visit); });
  }

 private:
  using Offsets = StridedWalk<3>::Offsets;  // In X, in Index and in the result.

  struct Share {
    StridedWalk<3> walk;
    Offsets start;
  };

  template <typename Index, typename Visitor>
  [[gnu::noinline, gnu::flatten]] static void VisitShare(const Share& share, int64_t size,
                                                         int64_t step, const Index* index,
                                                         Visitor visit) {
    // Rows may be short, so the walk gives only the start of each matrix of them.
    const auto walk = [&](int64_t x_step, int64_t index_step, int64_t out_step, int64_t jump) {
      const auto rows = share.walk.axis(1);
      const int64_t length = share.walk.row_length();
      for (int64_t first = 0; first < share.walk.count(); first += rows.size * length) {
        Offsets at;
        share.walk.ForEachRow(first, first + 1, [&](const Offsets& start, int64_t) { at = start; });
        int64_t x = share.start[0] + at[0], out = share.start[2] + at[2];
        const Index* places = index + share.start[1] + at[1];
        for (int64_t row = 0; row < rows.size; ++row) {
#pragma GCC unroll 4
          for (int64_t i = 0; i < length; ++i) {
            visit(x + i * x_step + NormalizeIndex(places[i * index_step], size) * jump,
                  out + i * out_step);
          }
          x += rows.steps[0], places += rows.steps[1], out += rows.steps[2];
        }
      }
    };
    // The usual steps are compiled in.
    const Offsets steps = share.walk.steps();
    if (steps == Offsets{0, 1, 1} && step == 1) return walk(0, 1, 1, 1);
    if (steps == Offsets{1, 1, 1}) return walk(1, 1, 1, step);
    walk(steps[0], steps[1], steps[2], step);
  }

  int64_t size_, step_;  // Of the indexed axis.
  std::vector<Share> shares_;
};

template <typename T, typename Index>
Call BindTake(const KernelContext& k) {
  return [pairing = Pairing(k, false), x = k.Input<T>("X"), index = k.Input<Index>("Index"),
          out = k.Output<T>("Out")] {
    pairing.ForEach(index.data(), [from = x.data(), to = out.data()](
                                      int64_t source, int64_t place) { to[place] = from[source]; });
  };
}

template <typename T, typename Index>
Call BindPutBack(const KernelContext& k) {
  return [pairing = Pairing(k, true), index = k.Input<Index>("Index"), dy = k.Input<T>("Out@GRAD"),
          dx = k.Output<T>("X@GRAD")] {
    ParallelFor(dx.size(), kCheapGrain,
                [&](int64_t begin, int64_t end) { std::fill_n(&dx[begin], end - begin, T{0}); });
    pairing.ForEach(index.data(),
                    [from = dy.data(), to = dx.data()](int64_t source, int64_t place) {
                      to[source] += from[place];
                    });
  };
}

bool HasWideIndex(const OpInfo& op) { return op.type("Index").dtype == DType::kInt64; }

}  // namespace

OPGRAD_REGISTER_OP(take_along_axis)
    .Doc(
        "For each element of Index, the element of X at that place along the axis and at the same "
        "place along the others, which broadcast. A negative index counts from the end, and one "
        "out of range is an error.")
    .Input("X", kNotInGradient)
    .Input("Index", kIndices)
    .Output("Out", kNotInGradient)
    .Attr("axis", -1, "The axis of X that is indexed.")
    .Accepts(kAnyDType)
    .Shape(&ShapeAlongAxis)
    .Body([](const OpContext& op, Var x) { return Gather(Flatten(x), FlatPlaces(op)); })
    .FastKernel([]<typename T>(const KernelContext& k) {
      return HasWideIndex(k) ? BindTake<T, int64_t>(k) : BindTake<T, int32_t>(k);
    })
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}, {"Index", {{1}, {0}}}}, {{"Out", {{2.0}, {3.0}}}})
    .Sample({{"X", Draw({3, 4, 1})}, {"Index", {{{3, 0}, {-1, 3}}}}}, {{"axis", 1}})
    .Sample({{"X", Draw({2, 3})}, {"Index", {{2, 2, 0, -1, 1}, {0, 1, 1, 1, 2}}}})
    .Invalid({{"X", Draw({2, 2})}, {"Index", {{2}, {0}}}}, {}, "index 2 is out of range")
    .Invalid({{"X", Draw({2, 2})}, {"Index", {0, 1}}}, {}, "one rank");

OPGRAD_REGISTER_OP(take_along_axis_grad)
    .Body([](const OpContext& op) {
      const Var zeros = ZerosLike(op.Input("X"));
      return Reshape(ScatterAdd(Flatten(zeros), FlatPlaces(op), op.Input("Out@GRAD")),
                     zeros.sizes());
    })
    .FastKernel([]<typename T>(const KernelContext& k) {
      return HasWideIndex(k) ? BindPutBack<T, int64_t>(k) : BindPutBack<T, int32_t>(k);
    });

}  // namespace opgrad
