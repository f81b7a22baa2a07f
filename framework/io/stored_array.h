#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "opgrad/framework/core/tensor.h"

namespace opgrad {

// An element type as files store it, which opgrad may not have.
struct StoredType {
  // NumPy's letters, and one for bfloat16, which it lacks.
  enum Kind : char { kBool = 'b', kSigned = 'i', kUnsigned = 'u', kFloat = 'f', kBrain = 'B' };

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

  // In place of `type`: the name of one that is not a plain number. Such an array cannot be read,
  // but the file's others can.
  std::string foreign_type;

  // An Error if it overflows.
  int64_t bytes() const { return MultiplySizes(shape.count(), type.size); }
};

// Copies `count` bytes of the file, from `offset`. Each call starts where the last one ended.
using ReadBytes = std::function<void(int64_t offset, int64_t count, void* into)>;

// Whether some dtype holds every value of the array's type.
bool CanWiden(const StoredArray& array);

// The narrowest such dtype of the same kind. If there is none, an Error.
DType WidenedDType(const StoredArray& array);

// Of its elements.
std::string TypeNameOf(const StoredArray& array);

// A packed tensor of the widened dtype. The data must end exactly at the offset `end`, which is
// checked before allocating.
Tensor DecodeArray(const StoredArray& array, int64_t end, const ReadBytes& read);

// The elements of a packed tensor, which must outlive the view.
std::string_view BytesOf(const Tensor& packed);

// The unsigned integer that up to 8 bytes spell.
uint64_t DecodeUnsigned(std::string_view bytes, std::endian byte_order);
std::string EncodeLittleEndian(uint64_t value, int bytes);

}  // namespace opgrad
