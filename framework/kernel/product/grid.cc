#include "opgrad/framework/kernel/product/grid.h"

#include "opgrad/framework/core/tensor.h"
#include "opgrad/framework/kernel/product/kernel.h"

namespace opgrad::product {
namespace {

// Rough costs, in cycles.
constexpr double kVectorMultiplyAdd = 0.5;
constexpr double kReadByte = 1.0 / 16;    // From outside the core's own caches.
constexpr double kCombineByte = 1.0 / 3;  // Of a partial sum: written, moved, read and added.
constexpr double kSharedRow = 200;  // Of C: each core's prefetcher takes lines that another writes.
constexpr double kForkAndJoin = 8000;

double Cycles(const Grid& grid, int64_t lanes, int64_t element_size) {
  const double m = grid.rows.step, n = grid.columns.step, k = grid.terms.step;
  double cycles = m * n * k / lanes * kVectorMultiplyAdd;
  // Neighbouring operators share out rows, so a thread that takes rows finds half of its A at hand.
  const double a_share = grid.columns.count() == 1 ? 0.5 : 1;
  cycles += (a_share * m * k + k * n + m * n) * element_size * kReadByte;
  if (grid.columns.count() > 1) cycles += m * kSharedRow;
  if (grid.parts() > 1) cycles += kForkAndJoin;
  if (grid.terms.count() > 1) cycles += kForkAndJoin + m * n * element_size * kCombineByte;
  return cycles;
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
      if (Cycles(grid, tile.lanes, size) < Cycles(best, tile.lanes, size)) best = grid;
    }
  }
  return best;
}

}  // namespace opgrad::product
