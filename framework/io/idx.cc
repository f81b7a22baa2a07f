#include "opgrad/framework/io/idx.h"

#include <optional>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

std::optional<StoredType> TypeOfCode(char code) {
  if (code == 0x08) return {{StoredType::kUnsigned, 1}};
  if (code == 0x09) return {{StoredType::kSigned, 1}};
  if (code == 0x0B) return {{StoredType::kSigned, 2}};
  if (code == 0x0C) return {{StoredType::kSigned, 4}};
  if (code == 0x0D) return {{StoredType::kFloat, 4}};
  if (code == 0x0E) return {{StoredType::kFloat, 8}};
  return {};
}

}  // namespace

bool IsIdx(std::string_view bytes) {
  return bytes.size() >= 4 && bytes[0] == 0 && bytes[1] == 0 && TypeOfCode(bytes[2]);
}

StoredArray ParseIdxHeader(std::string_view bytes) {
  const int64_t rank = static_cast<uint8_t>(bytes[3]);
  StoredArray array{
      .type = *TypeOfCode(bytes[2]), .offset = 4 + 4 * rank, .byte_order = std::endian::big};
  OPGRAD_REQUIRE(bytes.size() >= array.offset, "it is truncated inside its header.");
  for (int64_t at = 4; at < array.offset; at += 4) {
    array.shape.push_back(DecodeUnsigned(bytes.substr(at, 4), std::endian::big));
  }
  return array;
}

}  // namespace opgrad
