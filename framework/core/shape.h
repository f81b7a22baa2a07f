#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "opgrad/framework/core/dtype.h"

namespace opgrad {

inline constexpr int kMaxRank = 12;

// A size that is known only at run time.
inline constexpr int64_t kUnknown = -1;

// The sizes of a tensor, outermost first. Never allocates.
class Shape {
 public:
  // Any integer, so that braces take a container's size() without narrowing.
  struct Size {
    template <std::convertible_to<int64_t> T>
      requires(!std::floating_point<T>)
    Size(T size) : value(static_cast<int64_t>(size)) {}

    int64_t value;
  };

  Shape() = default;
  Shape(std::initializer_list<Size> sizes);
  template <std::same_as<int64_t> T>  // Not by conversion, or braces would prefer it.
  Shape(std::initializer_list<T> sizes) : Shape(std::span<const int64_t>(sizes)) {}
  Shape(const std::vector<int64_t>& sizes);
  explicit Shape(std::span<const int64_t> sizes);

  int rank() const { return rank_; }

  // A negative axis counts from the end. One out of range is an Error.
  int64_t operator[](int64_t axis) const { return sizes_[Index(axis)]; }
  int64_t& operator[](int64_t axis) { return sizes_[Index(axis)]; }

  const int64_t* begin() const { return sizes_; }
  const int64_t* end() const { return sizes_ + rank_; }
  std::vector<int64_t> vector() const { return {begin(), end()}; }

  void push_back(int64_t size);

  // The sizes of axes [first, last).
  Shape Slice(int first, int last) const;

  bool known() const;

  // The number of elements: kUnknown if it depends on an unknown size, an Error if it overflows.
  int64_t count() const;

  bool operator==(const Shape& other) const;

 private:
  int Index(int64_t axis) const;

  int rank_ = 0;
  int64_t sizes_[kMaxRank] = {};
};

// Steps between neighbours along each axis, in elements. They may be zero or negative.
using Strides = Shape;

// What is known of a variable before it has a value.
struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape;

  // Needs a known shape.
  int64_t bytes() const;
  bool operator==(const TensorType&) const = default;
};

// `axis` in [0, rank), where a negative one counts from the end.
int NormalizeAxis(int64_t axis, int rank);

inline int Shape::Index(int64_t axis) const {
  return axis >= 0 && axis < rank_ ? static_cast<int>(axis) : NormalizeAxis(axis, rank_);
}

// Each of `axes` normalised, in the given order. An axis named twice is an Error.
std::vector<int64_t> NormalizeAxes(const std::vector<int64_t>& axes, int rank);

// Whether the two may turn out equal once unknown sizes are known.
inline bool Compatible(int64_t a, int64_t b) { return a == b || a == kUnknown || b == kUnknown; }
bool Compatible(const Shape& a, const Shape& b);

// Arithmetic on sizes: unknown in, unknown out, and an Error on overflow.
int64_t AddSizes(int64_t a, int64_t b);
int64_t MultiplySizes(int64_t a, int64_t b);

// NumPy's broadcasting.
bool CanBroadcast(const Shape& a, const Shape& b);
Shape Broadcast(const Shape& a, const Shape& b);

// Whether `from` may stretch to `to`, which stays as it is.
bool BroadcastsTo(const Shape& from, const Shape& to);

// The strides of packed row-major data.
Strides PackedStrides(const Shape& shape);

// The strides that read packed data of shape `from` as if it had shape `to`.
Strides BroadcastStrides(const Shape& from, const Shape& to);

std::string ToString(const Shape& shape);      // "[-1, 784]"
std::string ToString(const TensorType& type);  // "float32 [-1, 784]"

}  // namespace opgrad
