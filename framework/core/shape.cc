#include "opgrad/framework/core/shape.h"

#include <algorithm>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

// The size of the axis `back` places from the end, or 1 where the shape is too short.
int64_t SizeFromEnd(const Shape& shape, int back) {
  return back <= shape.rank() ? shape[-back] : 1;
}

}  // namespace

Shape::Shape(std::initializer_list<Size> sizes) {
  for (Size size : sizes) push_back(size.value);
}

Shape::Shape(const std::vector<int64_t>& sizes) : Shape(std::span(sizes)) {}

Shape::Shape(std::span<const int64_t> sizes) {
  for (int64_t size : sizes) push_back(size);
}

void Shape::push_back(int64_t size) {
  OPGRAD_REQUIRE(rank_ < kMaxRank, "a tensor may have at most ", kMaxRank, " axes.");
  sizes_[rank_++] = size;
}

Shape Shape::Slice(int first, int last) const {
  Shape part;
  for (int axis = first; axis < last; ++axis) part.push_back((*this)[axis]);
  return part;
}

bool Shape::known() const { return std::find(begin(), end(), kUnknown) == end(); }

int64_t Shape::count() const {
  // An empty shape is checked like any other, so that no product of its sizes overflows.
  int64_t product = 1;
  bool empty = false;
  for (int64_t size : *this) {
    OPGRAD_REQUIRE(size >= kUnknown, "the shape ", *this, " has a negative size.");
    empty |= size == 0;
    OPGRAD_REQUIRE(size <= 0 || !__builtin_mul_overflow(product, size, &product), "the shape ",
                   *this, " has too many elements to count.");
  }
  return empty ? 0 : known() ? product : kUnknown;
}

bool Shape::operator==(const Shape& other) const {
  return std::equal(begin(), end(), other.begin(), other.end());
}

int64_t TensorType::bytes() const {
  OPGRAD_REQUIRE(shape.known(), "the shape ", shape, " has an unknown size.");
  return MultiplySizes(shape.count(), SizeOf(dtype));
}

int NormalizeAxis(int64_t axis, int rank) {
  OPGRAD_REQUIRE(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank,
                 ".");
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int64_t> NormalizeAxes(const std::vector<int64_t>& axes, int rank) {
  std::vector<int64_t> normal;
  for (int64_t axis : axes) {
    const int index = NormalizeAxis(axis, rank);
    OPGRAD_REQUIRE(std::ranges::count(normal, index) == 0, "axis ", index, " is named twice in ",
                   axes, ".");
    normal.push_back(index);
  }
  return normal;
}

bool Compatible(const Shape& a, const Shape& b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return Compatible(x, y); });
}

int64_t AddSizes(int64_t a, int64_t b) {
  if (a == kUnknown || b == kUnknown) return kUnknown;
  int64_t sum = 0;
  OPGRAD_REQUIRE(!__builtin_add_overflow(a, b, &sum), "the size ", a, " + ", b, " overflows.");
  return sum;
}

int64_t MultiplySizes(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (a == kUnknown || b == kUnknown) return kUnknown;
  int64_t product = 0;
  OPGRAD_REQUIRE(!__builtin_mul_overflow(a, b, &product), "the size ", a, " * ", b, " overflows.");
  return product;
}

bool CanBroadcast(const Shape& a, const Shape& b) {
  for (int back = std::min(a.rank(), b.rank()); back > 0; --back) {
    if (a[-back] != 1 && b[-back] != 1 && !Compatible(a[-back], b[-back])) return false;
  }
  return true;
}

Shape Broadcast(const Shape& a, const Shape& b) {
  OPGRAD_REQUIRE(CanBroadcast(a, b), "the shapes ", a, " and ", b, " do not broadcast.");
  Shape result;
  for (int back = std::max(a.rank(), b.rank()); back > 0; --back) {
    const int64_t x = SizeFromEnd(a, back), y = SizeFromEnd(b, back);
    result.push_back(x == 1 || (x == kUnknown && y != 1) ? y : x);
  }
  return result;
}

bool BroadcastsTo(const Shape& from, const Shape& to) {
  if (from.rank() > to.rank()) return false;
  for (int back = from.rank(); back > 0; --back) {
    if (from[-back] != 1 && !Compatible(from[-back], to[-back])) return false;
  }
  return true;
}

Strides PackedStrides(const Shape& shape) {
  Strides strides = shape;
  int64_t step = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step = MultiplySizes(step, shape[axis]);
  }
  return strides;
}

Strides BroadcastStrides(const Shape& from, const Shape& to) {
  const Strides packed = PackedStrides(from);
  Strides strides;
  for (int back = to.rank(); back > 0; --back) {
    strides.push_back(SizeFromEnd(from, back) == 1 ? 0 : packed[-back]);
  }
  return strides;
}

std::string ToString(const Shape& shape) { return ToString(shape.vector()); }
std::string ToString(const TensorType& type) { return StrCat(type.dtype, " ", type.shape); }

}  // namespace opgrad
