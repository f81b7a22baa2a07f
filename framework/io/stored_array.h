#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "opgrad/framework/core/tensor.h"

namespace opgrad {

// An element type as files store it, which opgrad may not have.
struct StoredType {
  enum Kind : char { kBool = 'b', kSigned = 'i', kUnsigned = 'u', kFloat = 'f' };  // As in NumPy.

  Kind kind = kFloat;
  int64_t size = 4;  // In bytes.

  bool operator==(const StoredType&) const = default;
};

StoredType StoredTypeOf(DType dtype);
std::string ToString(StoredType type);  // "uint16"
[[noreturn]] void FailOnStoredType(std::string_view name);

// What a file's header says of its data. Each format only has to parse its header into this.
struct StoredArray {
  StoredType type;
  Shape shape;
  int64_t offset = 0;  // Of the first element, in bytes.
  std::endian byte_order = std::endian::little;
  bool fortran_order = false;

  // An Error if it overflows.
  int64_t bytes() const { return MultiplySizes(shape.count(), type.size); }
};

// A packed tensor, in the narrowest dtype of the same kind that holds every value of the stored
// type. The data must end exactly where `bytes` does, which is checked before allocating.
Tensor DecodeArray(const StoredArray& array, std::string_view bytes);

// The unsigned integer that up to 8 bytes spell.
uint64_t DecodeUnsigned(std::string_view bytes, std::endian byte_order);

}  // namespace opgrad
