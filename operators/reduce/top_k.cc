#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/reduce/lines.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

int SortedAxis(const OpInfo& op) { return NormalizeAxis(op.Int("axis"), op.shape("X").rank()); }

Shape TopShape(const OpInfo& op) {
  const Shape k = op.ShapeAttr("k");
  OPGRAD_REQUIRE(k.rank() == 1, "k is ", k, "; it must be one number.");
  Shape shape = op.shape("X");
  int64_t& size = shape[SortedAxis(op)];
  OPGRAD_REQUIRE(size == kUnknown || k[0] <= size, op.Describe("X"), " and k is ", k[0],
                 "; it must not exceed the size of axis ", SortedAxis(op), ".");
  size = k[0];
  return shape;
}

// An integer in the order of the values, with NaN last, so that one selection serves every dtype.
template <typename T>
int64_t OrderOf(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return INT64_MAX;
    const auto magnitude = std::bit_cast<int64_t>(std::abs(static_cast<double>(value)));
    return value < 0 ? -magnitude : magnitude;
  } else {
    return value;
  }
}

struct Candidate {
  bool operator<(const Candidate& other) const {
    return key < other.key || (key == other.key && position < other.position);
  }

  int64_t key;  // The lower, the better.
  int64_t position;
};

// Sorts a short line by counting what comes before each element, since every branch of a sort would
// be mispredicted.
constexpr int64_t kShortLine = 16;
void SortByCounting(std::span<Candidate> line) {
  int64_t keys[kShortLine];
  std::ranges::transform(line, keys, &Candidate::key);
  for (int64_t i = 0; i < std::ssize(line); ++i) {
    int64_t rank = 0;
    for (int64_t j = 0; j < std::ssize(line); ++j) {
      rank += (j < i ? keys[j] <= keys[i] : keys[j] < keys[i]) ? 1 : 0;
    }
    line[rank] = {keys[i], i};
  }
}

// Leaves the best k first in `pool`, in order. Whenever the pool is full it is cut down to k, and
// the worst of those turns most later elements away with one comparison.
template <typename T>
void SelectBest(const T* x, const Lines& lines, bool largest, int64_t k,
                std::span<Candidate> pool) {
  const auto key_of = [=](int64_t i) { return OrderOf(x[i * lines.inner]) ^ (largest ? -1 : 0); };
  const auto keep_best = [&](int64_t count) {
    std::nth_element(pool.begin(), pool.begin() + k - 1, pool.begin() + count);
    return pool[k - 1].key;
  };
  int64_t i = 0;
  for (; i < std::ssize(pool); ++i) pool[i] = {key_of(i), i};
  if (lines.length <= kShortLine) return SortByCounting(pool);
  int64_t bar = keep_best(i), count = k;
  for (; i < lines.length; ++i) {
    const int64_t key = key_of(i);
    if (key >= bar) continue;
    pool[count++] = {key, i};
    if (count == std::ssize(pool)) bar = keep_best(std::exchange(count, k));
  }
  if (count > k) keep_best(count);
  std::sort(pool.begin(), pool.begin() + k);
}

template <typename T>
Call BindSelection(const KernelContext& k) {
  const Lines lines = Lines::Along(k.shape("X"), SortedAxis(k));
  const Lines top = Lines::Along(k.shape("Indices"), SortedAxis(k));
  const int parts = PartCount(lines.count(), lines.Holding(kCheapGrain / 4));
  const int64_t pool_size = std::min(lines.length, 2 * top.length + kShortLine);
  return [=, largest = k.Bool("largest"), x = k.Input<T>("X"), out = k.Output<int64_t>("Indices"),
          pools = k.Scratch<Candidate>(parts * (pool_size + kAlignment))] {
    ParallelParts(parts, [&](int part) {
      const std::span pool(pools.data() + part * (pool_size + kAlignment), pool_size);
      const int64_t end = PartBegin(lines.count(), parts, part + 1);
      for (int64_t line = PartBegin(lines.count(), parts, part); line < end; ++line) {
        SelectBest(x.data() + lines.Start(line), lines, largest, top.length, pool);
        int64_t* positions = out.data() + top.Start(line);
        for (int64_t i = 0; i < top.length; ++i) positions[i * top.inner] = pool[i].position;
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
      .Sample({{"X", Draw({2, 5})}}, {{"k", 5}})
      .Sample({{"X", Draw({2, 5})}}, {{"k", 0}})
      .Invalid({{"X", Draw({2, 3})}}, {{"k", 4}}, "must not exceed");
}

}  // namespace

OPGRAD_REGISTER_OP(top_k)
    .Doc(
        "The k largest or smallest values along the axis, best first, and their int64 positions. "
        "Both have X's shape with k along that axis. The first wins a tie, and NaN counts as "
        "larger "
        "than every number.")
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
