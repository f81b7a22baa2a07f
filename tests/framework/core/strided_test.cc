#include "opgrad/framework/core/strided.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "opgrad/framework/core/threads.h"

namespace opgrad {
namespace {

// Axes in any order, some backward, some with gaps and, if `may_repeat`, some that do not move.
struct RandomLayout {
  RandomLayout(const Shape& shape, bool may_repeat, std::mt19937& bits) : strides(shape) {
    std::vector<int> order(shape.rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, bits);
    for (int axis : order) {
      const auto kind = bits() % 10;
      const int64_t step = kind == 0 && may_repeat ? 0 : kind == 1 ? 2 * extent : extent;
      strides[axis] = kind == 2 ? -step : step;
      if (kind == 2) first += step * (shape[axis] - 1);
      extent = std::max(extent, step * shape[axis]);
    }
  }

  int64_t Offset(const Shape& shape, int64_t element) const {
    int64_t offset = first;
    for (int axis = shape.rank() - 1; axis >= 0; element /= shape[axis--]) {
      offset += element % shape[axis] * strides[axis];
    }
    return offset;
  }

  Strides strides;
  int64_t first = 0, extent = 1;
};

template <typename T>
class StridedCopyTest : public ::testing::Test {};
using ElementTypes = ::testing::Types<uint8_t, int32_t, int64_t>;
TYPED_TEST_SUITE(StridedCopyTest, ElementTypes);

TYPED_TEST(StridedCopyTest, CopiesBetweenAnyLayoutsAndWritesNothingElse) {
  constexpr int64_t kSizes[] = {1, 2, 3, 4, 5, 9, 31, 64, 65, 130, 256};
  const ThreadLimit threads(3);
  std::mt19937 bits(3);
  for (int trial = 0; trial < 150; ++trial) {
    Shape shape;
    for (size_t tries = bits() % 7; tries > 0; --tries) {
      const int64_t size = kSizes[bits() % std::size(kSizes)];
      if (shape.count() * size <= 4 * kCheapGrain) shape.push_back(size);
    }
    const RandomLayout from(shape, true, bits), to(shape, false, bits);
    std::vector<TypeParam> source(from.extent), target(to.extent), expected(to.extent);
    for (TypeParam& value : source) value = static_cast<TypeParam>(bits() | 1);
    for (int64_t i = 0, count = shape.count(); i < count; ++i) {
      expected[to.Offset(shape, i)] = source[from.Offset(shape, i)];
    }
    StridedCopy({DTypeOf<TypeParam>(), shape}, from.strides, to.strides)(&source[from.first],
                                                                         &target[to.first]);
    ASSERT_TRUE(target == expected) << ToString(shape) << " from strides " << ToString(from.strides)
                                    << " to " << ToString(to.strides);
  }
}

}  // namespace
}  // namespace opgrad
