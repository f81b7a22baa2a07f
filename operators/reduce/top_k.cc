#include <algorithm>
#include <bit>
#include <limits>

#include "opgrad/framework/core/rounding.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/core/wide.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/axis_attr.h"
#include "opgrad/operators/reduce/lines.h"
#include "opgrad/operators/reduce/sort.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

Shape TopShape(const OpInfo& op) {
  const Shape k = op.ShapeAttr("k");
  OPGRAD_REQUIRE(k.rank() == 1, "k is ", k, "; it must be one number.");
  Shape shape = op.shape("X");
  int64_t& size = shape[AxisOf(op)];
  OPGRAD_REQUIRE(size == kUnknown || k[0] <= size, op.Describe("X"), " and k is ", k[0],
                 "; it must not exceed the size of axis ", AxisOf(op), ".");
  size = k[0];
  return shape;
}

// An integer in the order of the values, with NaN last. It takes no branch.
template <typename T>
auto OrderOf(T value) {
  using Order = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
  if constexpr (std::is_floating_point_v<T>) {
    constexpr Order kLargest = std::numeric_limits<Order>::max();
    const auto bits = std::bit_cast<Order>(value), magnitude = bits & kLargest;
    const Order number = bits < 0 ? -magnitude : magnitude;
    return magnitude > std::bit_cast<Order>(std::numeric_limits<T>::infinity()) ? kLargest : number;
  } else {
    return static_cast<Order>(value);
  }
}

// A key that at least k keys do not exceed, and usually few more. The keys are dealt into groups,
// as the lanes of vectors, and it is the kth of the groups' best. `best` is room for those.
constexpr int64_t kLanes = 16;
int64_t GroupsFor(int64_t k) { return RoundUp(2 * k, kLanes); }

template <typename Key>
[[gnu::noinline]] Key KthLeast(Key* keys, int64_t count, int64_t k) {
  std::nth_element(keys, keys + k - 1, keys + count);
  return keys[k - 1];
}

template <typename Key>
Key FindBar(const Key* keys, int64_t length, int64_t k, Key* best) {
  const int64_t groups = GroupsFor(k);
  Key bar = std::numeric_limits<Key>::max();
  if (length < 2 * groups) return bar;
  for (int64_t first = 0; first < groups; first += kLanes) {
    Key lanes[kLanes];
    std::copy_n(keys + first, kLanes, lanes);
    for (int64_t i = first + groups; i + kLanes <= length; i += groups) {
#pragma omp simd
      for (int64_t j = 0; j < kLanes; ++j)
        lanes[j] = keys[i + j] < lanes[j] ? keys[i + j] : lanes[j];
    }
    std::copy_n(lanes, kLanes, best + first);
  }
  if (groups > kLanes) return KthLeast(best, groups, k);
  for (int64_t i = 0; i < kLanes; ++i) {
    int reached = 0;
#pragma omp simd reduction(+ : reached)
    for (int64_t j = 0; j < kLanes; ++j) reached += best[j] <= best[i] ? 1 : 0;
    bar = std::min(bar, reached >= k ? best[i] : bar);
  }
  return bar;
}

// Lists the elements of a line that may be among the best k, and returns how many there are.
template <typename T, typename Key>
int64_t FindCandidates(const T* x, Lines lines, bool largest, int64_t k, Entries<Key> pool,
                       Key* spare) {
  Key* const keys = pool.keys;
  const Key flip = largest ? -1 : 0;
  if (lines.inner == 1) {
#pragma omp simd
    for (int64_t i = 0; i < lines.length; ++i) keys[i] = OrderOf(x[i]) ^ flip;
  } else {
    for (int64_t i = 0; i < lines.length; ++i) keys[i] = OrderOf(x[i * lines.inner]) ^ flip;
  }
  const Key bar = FindBar(keys, lines.length, k, spare);
  int64_t count = 0;
  for (int64_t i = 0; i < lines.length; ++i) {
    pool.positions[count] = i;
    count += keys[i] <= bar ? 1 : 0;
  }
  for (int64_t i = 0; i < count; ++i) keys[i] = keys[pool.positions[i]];
  return count;
}

template <typename T>
Call BindSelection(const KernelContext& k) {
  using Key = decltype(OrderOf(T()));
  const Lines lines = LinesAlongAxis(k);
  const Lines top = Lines::Along(k.shape("Indices"), AxisOf(k));
  const int parts = PartCount(lines.count(), lines.Holding(kCheapGrain / 4));
  const int64_t room = RoundUp(lines.length, kAlignment);
  return [=, largest = k.Bool("largest"), x = k.Input<T>("X"), out = k.Output<int64_t>("Indices"),
          keys = k.Scratch<Key>(2 * room * parts),
          positions = k.Scratch<int64_t>(2 * room * parts)] {
    ParallelParts(parts, [&](int part) {
      const Entries<Key> pool{&keys[2 * room * part], &positions[2 * room * part]};
      const Entries<Key> spare{pool.keys + room, pool.positions + room};
      const int64_t end = PartBegin(lines.count(), parts, part + 1);
      for (int64_t line = PartBegin(lines.count(), parts, part); line < end; ++line) {
        int64_t count = 0;
        RunWide([&] {
          count =
              FindCandidates(&x[lines.Start(line)], lines, largest, top.length, pool, spare.keys);
        });
        const int64_t* const sorted = SortPositions(pool, spare, count);
        int64_t* const best = out.data() + top.Start(line);
        for (int64_t i = 0; i < top.length; ++i) best[i * top.inner] = sorted[i];
      }
    });
  };
}

void Selection(OpBuilder& record) {
  record.Input("X")
      .SizesAttr("k", "K", "How many to take.")
      .Attr("axis", -1, "The axis to choose along.")
      .Attr("largest", true, "Whether to take the largest values, or the smallest.")
      .Sample({{"X", Draw({2, 50, 3})}}, {{"k", 4}, {"axis", 1}, {"largest", false}})
      .Sample({{"X", Draw({2, 150})}}, {{"k", 11}})
      .Sample({{"X", Draw({2, 5})}}, {{"k", 5}})
      .Sample({{"X", Draw({2, 5})}}, {{"k", 0}})
      .Invalid({{"X", Draw({2, 3})}}, {{"k", 4}}, "must not exceed");
}

}  // namespace

OPGRAD_REGISTER_OP(top_k)
    .Doc(
        "The k largest or smallest values along the axis, best first, and their int64 positions. "
        "Both have X's shape with k along that axis. The first wins a tie, and NaN counts as "
        "larger than every number.")
    .With(Selection)
    .Output("Values")
    .Output("Indices")
    .Accepts(kAnyDType)
    .Shape([](const OpInfo& op) {
      return std::vector<TensorType>{{op.dtype(), TopShape(op)}, {DType::kInt64, TopShape(op)}};
    })
    .Body([](const OpContext& op, Var x) {
      const Var indices = Apply("arg_top_k", {x, op.SizesAttr("k")},
                                {{"axis", op.Int("axis")}, {"largest", op.Bool("largest")}});
      return Vars{TakeAlongAxis(x, indices, op.Int("axis")), indices};
    })
    .Example({{"X", {2.0, 9.0, 4.0}}}, {{"Values", {9.0, 4.0}}, {"Indices", {1, 2}}}, {{"k", 2}});

OPGRAD_REGISTER_OP(arg_top_k)
    .Doc("The Indices of top_k alone. With k as the axis's size, it is a stable argsort.")
    .With(Selection)
    .Output("Indices")
    .Shape([](const OpInfo& op) { return TensorType{DType::kInt64, TopShape(op)}; })
    .Kernel<kAnyDType>([]<typename T>(const KernelContext& k) { return BindSelection<T>(k); })
    .NotDifferentiable()
    .Example({{"X", {2.0, 9.0, 4.0}}}, {{"Indices", {1, 2}}}, {{"k", 2}});

}  // namespace opgrad
