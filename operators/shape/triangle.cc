#include <cstring>

#include "opgrad/framework/core/threads.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/shape/indexing.h"

namespace opgrad {
namespace {

// For each element of a matrix of X, the diagonal that it lies on.
Var Diagonals(const OpContext& op, const Var& x) {
  OPGRAD_REQUIRE(x.rank() >= 2, op.Describe("X"), "; it needs at least two axes.");
  return PlacesAlong(x, -1) - PlacesAlong(x, -2);
}

// Each row is a copy on one side of the diagonal, and zeros on the other.
template <bool kLower>
Call BindTriangle(const KernelContext& k) {
  const int64_t rows = k.shape("X")[-2], columns = k.shape("X")[-1], size = SizeOf(k.dtype());
  const int64_t first_edge = std::clamp(k.Int("k"), -rows, columns) + (kLower ? 1 : 0);
  return [=, width = columns * size, x = k.Input<std::byte>("X"),
          out = k.Output<std::byte>("Out")] {
    ParallelFor(x.size() / width, kCheapGrain / columns, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin, row = begin % rows; i < end;) {
        // Rows that the diagonal does not cross are alike, and are taken together.
        const int64_t edge = first_edge + row;
        const int64_t alike = edge >= columns ? rows - row : std::max<int64_t>(1 - edge, 1);
        const int64_t count = std::min({alike, rows - row, end - i}), all = count * width;
        const int64_t left = count * std::clamp<int64_t>(edge, 0, columns) * size;
        const int64_t kept = i * width + (kLower ? 0 : left), bytes = kLower ? left : all - left;
        std::memcpy(out.data() + kept, x.data() + kept, bytes);
        std::memset(out.data() + i * width + (kLower ? left : 0), 0, all - bytes);
        i += count;
        row = row + count < rows ? row + count : 0;
      }
    });
  };
}

template <bool kLower>
void Triangle(OpBuilder& record) {
  record.Input("X")
      .Output("Out")
      .Attr("k", 0, "The diagonal: 0 is the main one, and positive ones lie above it.")
      .Accepts(kAnyDType)
      .Body([](const OpContext& op, Var x) {
        const Var diagonals = Diagonals(op, x);
        return Where(kLower ? diagonals <= op.Int("k") : diagonals >= op.Int("k"), x, 0);
      })
      .template FastKernel<kAnyDType>(BindTriangle<kLower>)
      .Gradient(
          [](const GradContext& op, Var dy) { return Apply(op.def().type, {dy}, op.attrs()); })
      .Sample({{"X", Draw({2, 3, 5})}}, {{"k", 1}})
      .Sample({{"X", Draw({5, 3})}}, {{"k", -2}})
      .Sample({{"X", Draw({2, 3})}}, {{"k", INT64_MAX}})
      .Sample({{"X", Draw({2, 3})}}, {{"k", INT64_MIN}})
      .Invalid({{"X", Draw({3})}}, {}, "two axes");
}

}  // namespace

OPGRAD_REGISTER_OP(tril)
    .Doc("The matrices in X's last two axes, with zeros above diagonal `k`.")
    .With(Triangle<true>)
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {{1.0, 0.0}, {3.0, 4.0}}}});

OPGRAD_REGISTER_OP(triu)
    .Doc("The matrices in X's last two axes, with zeros below diagonal `k`.")
    .With(Triangle<false>)
    .Example({{"X", {{1.0, 2.0}, {3.0, 4.0}}}}, {{"Out", {{1.0, 2.0}, {0.0, 4.0}}}});

}  // namespace opgrad
