#include "opgrad/framework/core/strided.h"
#include "opgrad/framework/core/threads.h"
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
  const int indexed = NormalizeAxis(op.Int("axis"), x.rank());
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
  // Threads share out an axis along which X moves, so no two of them meet in X.
  explicit Pairing(const OpInfo& op)
      : size_(op.shape("X")[op.Int("axis")]), step_(PackedStrides(op.shape("X"))[op.Int("axis")]) {
    const Shape shape = ShapeAlongAxis(op);
    Strides x(PackedStrides(op.shape("X")));
    int shared = 0;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (axis == NormalizeAxis(op.Int("axis"), shape.rank()) || op.shape("X")[axis] == 1) {
        x[axis] = 0;
      } else if (x[shared] == 0 || shared < axis || shape[axis] >= ThreadCount()) {
        shared = axis;
      }
    }
    const int64_t places = x[shared] == 0 ? 1 : shape[shared];
    const auto parts =
        static_cast<int>(std::min<int64_t>(PartCount(shape.count(), kCheapGrain / 2), places));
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
    ParallelParts(static_cast<int>(shares_.size()), [&](int part) {
      const Share& share = shares_[part];
      share.walk.ForEachRow(0, share.walk.count(), [&](auto at, int64_t length) {
        for (size_t i = 0; i < at.size(); ++i) at[i] += share.start[i];
        VisitRow(at, share.walk.steps(), length, index, visit);
      });
    });
  }

 private:
  using Offsets = StridedWalk<3>::Offsets;  // In X, in Index and in the result.

  struct Share {
    StridedWalk<3> walk;
    Offsets start;
  };

  template <typename Index, typename Visitor>
  [[gnu::noinline]] void VisitRow(Offsets at, Offsets steps, int64_t length, const Index* index,
                                  Visitor visit) const {
    const int64_t size = size_, step = step_;
    if (steps == Offsets{0, 1, 1} && step == 1) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < length; ++i) {
        visit(at[0] + NormalizeIndex(index[at[1] + i], size), at[2] + i);
      }
      return;
    }
    for (int64_t i = 0; i < length; ++i) {
      visit(at[0] + i * steps[0] + NormalizeIndex(index[at[1] + i * steps[1]], size) * step,
            at[2] + i * steps[2]);
    }
  }

  int64_t size_, step_;  // Of the indexed axis.
  std::vector<Share> shares_;
};

template <typename T, typename Index>
Call BindTake(const KernelContext& k) {
  return [pairing = Pairing(k), x = k.Input<T>("X"), index = k.Input<Index>("Index"),
          out = k.Output<T>("Out")] {
    pairing.ForEach(index.data(), [from = x.data(), to = out.data()](
                                      int64_t source, int64_t place) { to[place] = from[source]; });
  };
}

template <typename T, typename Index>
Call BindPutBack(const KernelContext& k) {
  return [pairing = Pairing(k), index = k.Input<Index>("Index"), dy = k.Input<T>("Out@GRAD"),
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
