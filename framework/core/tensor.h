#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "opgrad/framework/core/literal.h"
#include "opgrad/framework/core/shape.h"

namespace opgrad {

// The alignment of memory that opgrad allocates: a cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

// Uninitialised, aligned memory. Running out is an Error.
std::shared_ptr<void> Allocate(int64_t bytes);

// An array of one dtype, with any strides. A Tensor is a handle: copies share the elements, and
// Clone() gives elements of their own. Reading from several threads is safe.
class Tensor {
 public:
  // No tensor: defined() is false.
  Tensor() = default;

  // Packed and uninitialised.
  Tensor(DType dtype, const Shape& shape);
  explicit Tensor(const TensorType& type) : Tensor(type.dtype, type.shape) {}

  // Tensor::Of({{1, 2}, {3, 4}}) is a float32 matrix.
  static Tensor Of(const Literal& values, DType dtype = DType::kFloat32);
  static Tensor Full(const Shape& shape, double value, DType dtype = DType::kFloat32);

  // A copy of `values`, which must have as many elements as `shape`.
  template <typename T>
  static Tensor FromVector(const std::vector<T>& values, const Shape& shape) {
    RequireCount(shape, values.size());
    return Borrow(values.data(), shape).Clone();
  }

  // Wraps the caller's memory without copying; read-only if T is const. The memory must outlive
  // the tensor and its copies. `data` points at the first element, and strides count elements.
  template <typename T>
  static Tensor Borrow(T* data, const Shape& shape, const std::optional<Strides>& strides = {}) {
    return Wrap({DTypeOf<T>(), shape}, data, strides, !std::is_const_v<T>);
  }

  // Borrow for a dtype chosen at run time. `owner`, if given, keeps the memory alive.
  static Tensor Wrap(const TensorType& type, const void* data,
                     const std::optional<Strides>& strides, bool writable,
                     std::shared_ptr<void> owner = nullptr);

  bool defined() const { return defined_; }
  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  const Strides& strides() const { return strides_; }
  int rank() const { return shape().rank(); }
  int64_t count() const { return count_; }
  int64_t bytes() const { return count_ * SizeOf(dtype()); }
  bool writable() const { return writable_; }

  // Whether the elements lie in row-major order without gaps, each at an aligned address.
  bool packed() const { return packed_; }

  // The first element. The typed forms need the right dtype and a packed tensor.
  const void* raw_data() const { return data_; }
  void* mutable_raw_data() const;
  template <typename T>
  const T* data() const {
    RequirePacked(DTypeOf<T>());
    return static_cast<const T*>(data_);
  }
  template <typename T>
  T* mutable_data() const {
    RequirePacked(DTypeOf<T>());
    return static_cast<T*>(mutable_raw_data());
  }

  // The elements in row-major order, converted to T.
  template <typename T = double>
  std::vector<T> ToVector() const {
    const Tensor converted = As(DTypeOf<T>());
    return {converted.data<T>(), converted.data<T>() + count_};
  }

  // The only element, converted to T.
  template <typename T = double>
  T item() const {
    RequireCount(shape(), 1);
    return *As(DTypeOf<T>()).template data<T>();
  }

  // A packed copy.
  Tensor Clone() const;

  // Packed, in `dtype`. These three share the elements where they can, and copy otherwise.
  Tensor As(DType dtype) const;
  Tensor Packed() const { return As(dtype()); }
  Tensor Reshaped(const Shape& shape) const;

  // As(dtype), but a value that an integer or bool `dtype` cannot hold is an Error.
  Tensor Exactly(DType dtype) const;

  // A view of rows [begin, end) along the first axis.
  Tensor Rows(int64_t begin, int64_t end) const;

  // Overwrites the elements with those of `source`, which has the same dtype and shape.
  void CopyFrom(const Tensor& source) const;

  // Whether the address ranges of the two meet.
  bool Overlaps(const Tensor& other) const;

 private:
  static void RequireCount(const Shape& shape, size_t count);
  void RequireDefined() const;
  void RequirePacked(DType dtype) const;

  TensorType type_;
  Strides strides_;
  int64_t count_ = 0;
  void* data_ = nullptr;
  std::shared_ptr<void> owner_;
  bool defined_ = false;
  bool writable_ = false;
  bool packed_ = false;
};

// Whether the two have the same dtype, shape and bits.
bool Identical(const Tensor& a, const Tensor& b);

// The elements as nested lists. A tensor of more than `most` shows only the ends of each axis.
std::string ToString(const Tensor& tensor, int64_t most = 1000);

}  // namespace opgrad
