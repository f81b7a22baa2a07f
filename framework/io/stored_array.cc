#include "opgrad/framework/io/stored_array.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

struct Float16 {
  explicit operator float() const {
    const int exponent = (bits >> 10) & 31, fraction = bits & 1023;
    float size = fraction == 0 ? std::numeric_limits<float>::infinity()
                               : std::numeric_limits<float>::quiet_NaN();
    if (exponent == 0) {
      size = std::ldexp(static_cast<float>(fraction), -24);
    } else if (exponent < 31) {
      size = std::ldexp(static_cast<float>(1024 + fraction), exponent - 25);
    }
    return (bits >> 15) != 0 ? -size : size;
  }

  uint16_t bits;
};

template <typename Stored, typename T>
Tensor DecodeElements(const char* data, const Shape& shape, std::endian byte_order) {
  Tensor tensor(DTypeOf<T>(), shape);
  T* out = tensor.mutable_data<T>();
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    std::array<char, sizeof(Stored)> element;
    std::memcpy(element.data(), data + i * sizeof(Stored), sizeof(Stored));
    if (byte_order != std::endian::native) std::ranges::reverse(element);
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here.
    out[i] = static_cast<T>(std::bit_cast<Stored>(element));
  }
  return tensor;
}

struct Decoder {
  StoredType type;
  Tensor (*decode)(const char* data, const Shape& shape, std::endian byte_order);
};

constexpr Decoder kDecoders[] = {
    {{StoredType::kBool, 1}, DecodeElements<uint8_t, bool>},
    {{StoredType::kSigned, 1}, DecodeElements<int8_t, int32_t>},
    {{StoredType::kSigned, 2}, DecodeElements<int16_t, int32_t>},
    {{StoredType::kSigned, 4}, DecodeElements<int32_t, int32_t>},
    {{StoredType::kSigned, 8}, DecodeElements<int64_t, int64_t>},
    {{StoredType::kUnsigned, 1}, DecodeElements<uint8_t, uint8_t>},
    {{StoredType::kUnsigned, 2}, DecodeElements<uint16_t, int32_t>},
    {{StoredType::kUnsigned, 4}, DecodeElements<uint32_t, int64_t>},
    {{StoredType::kFloat, 2}, DecodeElements<Float16, float>},
    {{StoredType::kFloat, 4}, DecodeElements<float, float>},
    {{StoredType::kFloat, 8}, DecodeElements<double, double>},
};

Shape Reversed(const Shape& shape) {
  Shape reversed;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) reversed.push_back(shape[axis]);
  return reversed;
}

}  // namespace

StoredType StoredTypeOf(DType dtype) {
  if (dtype == DType::kBool) return {StoredType::kBool, 1};
  if (dtype == DType::kUint8) return {StoredType::kUnsigned, 1};
  return {IsFloat(dtype) ? StoredType::kFloat : StoredType::kSigned, SizeOf(dtype)};
}

std::string ToString(StoredType type) {
  if (type.kind == StoredType::kBool) return "bool";
  if (type.kind == StoredType::kFloat) return StrCat("float", 8 * type.size);
  return StrCat(type.kind == StoredType::kSigned ? "int" : "uint", 8 * type.size);
}

void FailOnStoredType(std::string_view name) {
  Fail("no dtype holds its ", name, " elements. Convert them to ", kAnyDType, ".");
}

Tensor DecodeArray(const StoredArray& array, std::string_view bytes) {
  const Decoder* decoder = std::ranges::find(kDecoders, array.type, &Decoder::type);
  if (decoder == std::end(kDecoders)) FailOnStoredType(ToString(array.type));
  const int64_t needed = array.bytes(), present = std::ssize(bytes) - array.offset;
  OPGRAD_REQUIRE(present >= needed, "it is truncated: ", array.type, " ", array.shape, " takes ",
                 needed, " bytes, but ", present, " follow the header.");
  OPGRAD_REQUIRE(present == needed, present - needed, " more bytes follow the data of shape ",
                 array.shape, ".");
  Tensor tensor = decoder->decode(bytes.data() + array.offset, array.shape, array.byte_order);
  if (!array.fortran_order) return tensor;
  const Strides strides = Reversed(PackedStrides(Reversed(array.shape)));
  return Tensor::Wrap(tensor.type(), tensor.raw_data(), strides, false).Clone();
}

uint64_t DecodeUnsigned(std::string_view bytes, std::endian byte_order) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char byte = bytes[byte_order == std::endian::big ? i : bytes.size() - 1 - i];
    value = value << 8 | static_cast<uint8_t>(byte);
  }
  return value;
}

}  // namespace opgrad
