#include "opgrad/framework/kernel/product/grid.h"

#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/kernel/product/kernel.h"

namespace opgrad::product {
namespace {

// Rough costs, in cycles.
constexpr double kVectorMultiplyAdd = 0.5;
constexpr double kReadByte = 1.0 / 16;  // From outside the core's own caches.
constexpr double kMovedByte = 1.0 / 5;  // From another core's, which then has to take it back.
constexpr double kForkAndJoin = 4000;

// Operators share out a large array in the order in which it lies, and leave a small one to the
// first thread. This is the share of its piece that a part finds with another core.
double ShareElsewhere(int64_t elements, const Cut& outer_axis, const Grid& grid, int threads) {
  if (elements < 2 * kCheapGrain) return grid.parts() > 1 ? 1 : 0;
  return 1 - static_cast<double>(outer_axis.count()) / threads;
}

double Cycles(const ProductSpec& spec, const Grid& grid, int threads) {
  const double m = grid.rows.step, n = grid.columns.step, k = grid.terms.step;
  const int64_t lanes = TileShapeFor(spec.dtype).lanes;
  const auto elsewhere = [&](const Cut& rows, const Cut& columns, const MatrixLayout& layout) {
    const Cut& outer = layout.row_stride >= layout.column_stride && rows.size > 1 ? rows : columns;
    return static_cast<double>(rows.step) * columns.step *
           ShareElsewhere(rows.size * columns.size, outer, grid, threads);
  };
  double moved = elsewhere(grid.rows, grid.terms, spec.a);
  if (!spec.packed_b) moved += elsewhere(grid.terms, grid.columns, spec.b);
  const int layers = grid.terms.count();
  moved += layers > 1 ? m * n : elsewhere(grid.rows, grid.columns, {spec.n, 1});
  const double bytes = (m * k + k * n + m * n) * kReadByte + moved * kMovedByte;
  const int joins = (grid.parts() > 1 ? 1 : 0) + (layers > 1 ? 1 : 0);
  return m * n * k / lanes * kVectorMultiplyAdd + bytes * SizeOf(spec.dtype) + joins * kForkAndJoin;
}

Cut CutInto(int64_t size, int pieces, int64_t multiple) {
  return {size, std::min(size, RoundUp(DivideUp(size, pieces), multiple))};
}

}  // namespace

Grid ChooseGrid(const ProductSpec& spec, int threads) {
  const TileShape tile = TileShapeFor(spec.dtype);
  const int64_t size = SizeOf(spec.dtype), line = kAlignment / size;
  const auto make = [&](int rows, int columns, int terms) {
    // Threads share no cache line of an aligned C when they cut its columns.
    return Grid{CutInto(spec.m, rows, 1), CutInto(spec.n, columns, std::max(line, tile.columns)),
                CutInto(spec.k, terms, line)};
  };
  Grid best = make(1, 1, 1);
  for (int terms = 1; terms <= threads; ++terms) {
    for (int columns = 1; columns * terms <= threads; ++columns) {
      const Grid grid = make(threads / (columns * terms), columns, terms);
      if (Cycles(spec, grid, threads) < Cycles(spec, best, threads)) best = grid;
    }
  }
  return best;
}

}  // namespace opgrad::product
