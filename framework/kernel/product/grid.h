#pragma once

#include <algorithm>
#include <cstdint>

#include "opgrad/framework/kernel/matrix_product.h"
#include "opgrad/framework/kernel/product/task.h"

namespace opgrad::product {

// [0, size) in pieces of `step`, of which the last may be shorter.
struct Cut {
  int64_t size = 1, step = 1;

  int count() const { return static_cast<int>(DivideUp(size, step)); }
  Range operator[](int piece) const { return {piece * step, std::min((piece + 1) * step, size)}; }
};

// How a product is shared among threads: each takes one piece of each cut.
struct Grid {
  Cut rows, columns, terms;

  int blocks() const { return rows.count() * columns.count(); }
  int parts() const { return blocks() * terms.count(); }
};

// The grid of at most `threads` parts that should finish first. No size in `spec` is 0.
Grid ChooseGrid(const ProductSpec& spec, int threads);

}  // namespace opgrad::product
