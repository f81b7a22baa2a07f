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

// What stays in a core's second-level cache from one product to the next.
constexpr int64_t kKeptBytes = 512 << 10;

double Cycles(const ProductSpec& spec, const Grid& grid, int threads) {
  const double m = grid.rows.step, n = grid.columns.step, k = grid.terms.step;
  const int64_t lanes = TileShapeFor(spec.dtype).lanes, size = SizeOf(spec.dtype);

  // Operators share out a large array in the order in which it lies, and a small one as `owners`
  // says. This is how much of its piece a part finds with another core.
  const auto elsewhere = [&](const Cut& rows, const Cut& columns, const MatrixLayout& layout,
                             int owners) {
    const Cut& outer = layout.row_stride >= layout.column_stride && rows.size > 1 ? rows : columns;
    const double piece = static_cast<double>(rows.step) * columns.step;
    if (rows.size * columns.size >= 2 * kCheapGrain) owners = threads;
    if (owners == 1) return grid.parts() > 1 ? piece : 0;
    return piece * std::max(0.0, 1 - static_cast<double>(outer.count()) / owners);
  };
  double moved = elsewhere(grid.rows, grid.terms, spec.a, spec.a_parts);
  if (!spec.packed_b) moved += elsewhere(grid.terms, grid.columns, spec.b, 1);
  const int layers = grid.terms.count();
  // The small operators that follow cut their work as this one did.
  moved += layers > 1 ? m * n : elsewhere(grid.rows, grid.columns, {spec.n, 1}, grid.parts());
  const bool keeps_b = spec.packed_b && k * n * size <= kKeptBytes;
  const double read = m * k + (keeps_b ? 0 : k * n) + m * n;
  const int joins = (grid.parts() > 1 ? 1 : 0) + (layers > 1 ? 1 : 0);
  return m * n * k / lanes * kVectorMultiplyAdd + (read * kReadByte + moved * kMovedByte) * size +
         joins * kForkAndJoin;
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
