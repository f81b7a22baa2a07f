#include "opgrad/framework/io/stored_array.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

static_assert(std::endian::native == std::endian::little,
              "Files are read and written as they lie.");

struct Float16 {
  // A float's exponent has a bias that is greater by 112, and a largest value, for infinity and
  // NaN, that is greater by 224. Subnormal values count units of 2^-24.
  explicit operator float() const {
    const uint32_t size = bits & 0x7FFFU, sign = (bits & 0x8000U) << 16;
    const uint32_t rebiased = (size << 13) + ((size >= 0x7C00 ? 224U : 112U) << 23);
    const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F);
    return std::bit_cast<float>(sign | (size < 0x400 ? subnormal : rebiased));
  }

  uint16_t bits;
};

struct BFloat16 {
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

template <typename Stored, typename T>
void DecodeElements(const char* data, int64_t count, void* out) {
  for (int64_t i = 0; i < count; ++i) {
    Stored element;
    std::memcpy(&element, data + i * sizeof(Stored), sizeof(Stored));
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here.
    static_cast<T*>(out)[i] = static_cast<T>(element);
  }
}

struct Decoder {
  StoredType type;
  DType dtype;
  void (*decode)(const char* data, int64_t count, void* out);
  bool copies;  // The stored bits are the tensor's.
};

template <typename Stored, typename T>
constexpr Decoder DecoderOf(StoredType::Kind kind) {
  return {
      {kind, sizeof(Stored)}, DTypeOf<T>(), DecodeElements<Stored, T>, std::is_same_v<Stored, T>};
}

constexpr Decoder kDecoders[] = {
    DecoderOf<uint8_t, bool>(StoredType::kBool),
    DecoderOf<int8_t, int32_t>(StoredType::kSigned),
    DecoderOf<int16_t, int32_t>(StoredType::kSigned),
    DecoderOf<int32_t, int32_t>(StoredType::kSigned),
    DecoderOf<int64_t, int64_t>(StoredType::kSigned),
    DecoderOf<uint8_t, uint8_t>(StoredType::kUnsigned),
    DecoderOf<uint16_t, int32_t>(StoredType::kUnsigned),
    DecoderOf<uint32_t, int64_t>(StoredType::kUnsigned),
    DecoderOf<BFloat16, float>(StoredType::kBrain),
    DecoderOf<Float16, float>(StoredType::kFloat),
    DecoderOf<float, float>(StoredType::kFloat),
    DecoderOf<double, double>(StoredType::kFloat),
};

const Decoder& FindDecoder(const StoredArray& array) {
  if (!CanWiden(array)) FailOnStoredType(TypeNameOf(array));
  return *std::ranges::find(kDecoders, array.type, &Decoder::type);
}

// In pieces that fit the cache, so that the stored form is never in memory whole.
void Convert(const StoredArray& array, const Decoder& decoder, const ReadBytes& read,
             const Tensor& tensor) {
  constexpr int64_t kPiece = 1 << 14;
  const int64_t size = array.type.size;
  std::string stored(std::min(tensor.count(), kPiece) * size, '\0');
  for (int64_t first = 0; first < tensor.count(); first += kPiece) {
    const int64_t count = std::min(tensor.count() - first, kPiece);
    read(array.offset + first * size, count * size, stored.data());
    if (array.byte_order != std::endian::little) {
      for (int64_t i = 0; i < count; ++i) std::ranges::reverse(std::span(&stored[i * size], size));
    }
    char* out = static_cast<char*>(tensor.mutable_raw_data()) + first * SizeOf(tensor.dtype());
    decoder.decode(stored.data(), count, out);
  }
}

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
  if (type.kind == StoredType::kBrain) return "bfloat16";
  if (type.kind == StoredType::kFloat) return StrCat("float", 8 * type.size);
  return StrCat(type.kind == StoredType::kSigned ? "int" : "uint", 8 * type.size);
}

void FailOnStoredType(std::string_view name) {
  Fail("no dtype holds its ", name, " elements. Convert them to ", kAnyDType, ".");
}

bool CanWiden(const StoredArray& array) {
  return array.foreign_type.empty() &&
         std::ranges::count(kDecoders, array.type, &Decoder::type) > 0;
}

DType WidenedDType(const StoredArray& array) { return FindDecoder(array).dtype; }

std::string TypeNameOf(const StoredArray& array) {
  return array.foreign_type.empty() ? ToString(array.type) : array.foreign_type;
}

Tensor DecodeArray(const StoredArray& array, int64_t end, const ReadBytes& read) {
  const Decoder& decoder = FindDecoder(array);
  const int64_t needed = array.bytes(), present = end - array.offset;
  OPGRAD_REQUIRE(present >= needed, "it is truncated: ", array.type, " ", array.shape, " takes ",
                 needed, " bytes, but ", present, " follow the header.");
  OPGRAD_REQUIRE(present == needed, present - needed, " more bytes follow the data of shape ",
                 array.shape, ".");
  Tensor tensor(decoder.dtype, array.shape);
  if (decoder.copies && (array.byte_order == std::endian::little || array.type.size == 1)) {
    read(array.offset, needed, tensor.mutable_raw_data());
  } else {
    Convert(array, decoder, read, tensor);
  }
  if (!array.fortran_order) return tensor;
  const Strides strides = Reversed(PackedStrides(Reversed(array.shape)));
  return Tensor::Wrap(tensor.type(), tensor.raw_data(), strides, false).Clone();
}

std::string_view BytesOf(const Tensor& packed) {
  return {static_cast<const char*>(packed.raw_data()), static_cast<size_t>(packed.bytes())};
}

uint64_t DecodeUnsigned(std::string_view bytes, std::endian byte_order) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char byte = bytes[byte_order == std::endian::big ? i : bytes.size() - 1 - i];
    value = value << 8 | static_cast<uint8_t>(byte);
  }
  return value;
}

std::string EncodeLittleEndian(uint64_t value, int bytes) {
  return {reinterpret_cast<const char*>(&value), static_cast<size_t>(bytes)};
}

}  // namespace opgrad
